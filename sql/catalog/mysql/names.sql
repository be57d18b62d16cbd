SELECT table_schema, table_name,
  CASE WHEN table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') THEN 'table' WHEN table_type = 'VIEW' THEN 'view' ELSE 'other' END
FROM information_schema.tables
WHERE table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')
