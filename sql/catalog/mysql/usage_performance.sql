-- COUNT(*), and a read of an empty table, fetch no row but do take a lock.
SELECT object_schema, object_name, count_read, count_write
FROM performance_schema.table_io_waits_summary_by_table WHERE object_type = 'TABLE'
UNION ALL
SELECT object_schema, object_name, count_read, 0
FROM performance_schema.table_lock_waits_summary_by_table WHERE object_type = 'TABLE'
