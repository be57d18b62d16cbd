SELECT schema_name, table_name, column_name FROM information_schema.column_statistics WHERE WANTED(schema_name, table_name)
