-- The server stores a view with every table qualified and quoted.
SELECT t.table_schema, t.table_name, t.table_schema, t.table_name, CONCAT('view ', v.table_schema, '.', v.table_name), 0
FROM information_schema.tables t
JOIN information_schema.views v
  ON LOCATE(CAST(CONCAT('`', REPLACE(t.table_schema, '`', '``'), '`.`', REPLACE(t.table_name, '`', '``'), '`') AS BINARY), CAST(v.view_definition AS BINARY)) > 0
WHERE WANTED(t.table_schema, t.table_name) AND v.table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')
ORDER BY 5
