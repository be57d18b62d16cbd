SELECT CONCAT(LOWER(routine_type), ' ', routine_schema, '.', routine_name), routine_schema, '', routine_definition
FROM information_schema.routines WHERE routine_schema NOT IN ('mysql', 'sys')
UNION ALL
SELECT CONCAT('trigger ', trigger_schema, '.', trigger_name), event_object_schema, event_object_table, action_statement
FROM information_schema.triggers WHERE trigger_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')
UNION ALL
SELECT CONCAT('event ', event_schema, '.', event_name), event_schema, '', event_definition
FROM information_schema.events
UNION ALL
-- A view whose text is hidden could use any table.
SELECT CONCAT('view ', table_schema, '.', table_name), table_schema, '', ''
FROM information_schema.views WHERE view_definition = '' AND table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')
