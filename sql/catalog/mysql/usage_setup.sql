-- One row for each setting under which a read could go uncounted.
SELECT CONCAT('the Performance Schema''s instrument ', name, ' is off; enable it in setup_instruments')
FROM performance_schema.setup_instruments
WHERE name IN ('wait/io/table/sql/handler', 'wait/lock/table/sql/handler') AND enabled <> 'YES'
UNION ALL
SELECT 'the Performance Schema''s global_instrumentation is off; enable it in setup_consumers'
FROM performance_schema.setup_consumers WHERE name = 'global_instrumentation' AND enabled <> 'YES'
UNION ALL
SELECT 'the Performance Schema leaves out some tables; enable them all in setup_objects'
FROM performance_schema.setup_objects
WHERE object_type = 'TABLE' AND object_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')
HAVING COALESCE(MIN(enabled = 'YES') AND MAX(object_schema = '%'), 0) = 0
UNION ALL
SELECT 'the Performance Schema leaves out some users; enable them all in setup_actors'
FROM performance_schema.setup_actors
HAVING COALESCE(MIN(enabled = 'YES') AND MAX(host = '%' AND user = '%'), 0) = 0
