SELECT table_schema, table_name, rows_read, rows_changed FROM information_schema.table_statistics
