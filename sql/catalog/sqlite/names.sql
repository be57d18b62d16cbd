SELECT l.schema, l.name, CASE l.type WHEN 'table' THEN 'table' WHEN 'view' THEN 'view' ELSE 'other' END
FROM pragma_table_list l
WHERE l.schema = 'main' AND l.name NOT LIKE 'sqlite\_%' ESCAPE '\'
