SELECT table_schema, table_name, index_name, index_name = 'PRIMARY', non_unique = 0, seq_in_index, column_name
FROM information_schema.statistics
WHERE WANTED(table_schema, table_name) AND index_type IN ('BTREE', 'HASH')
ORDER BY index_name, seq_in_index
