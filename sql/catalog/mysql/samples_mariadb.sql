SELECT db_name, table_name, column_name FROM mysql.column_stats WHERE min_value IS NOT NULL AND WANTED(db_name, table_name)
