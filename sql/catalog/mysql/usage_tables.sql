SELECT table_schema, table_name, COALESCE(CAST(create_time AS CHAR), ''), update_time, COALESCE(table_rows, 0) = 0
FROM information_schema.tables
WHERE table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') AND table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')
