-- Nothing records what a view or a trigger uses, so any mention of the name as a word counts.
SELECT l.schema, l.name, l.schema, l.name, m.type || ' ' || m.name, 0
FROM pragma_table_list l
JOIN sqlite_schema m ON m.type IN ('view', 'trigger') AND m.tbl_name <> l.name COLLATE NOCASE
WHERE WANTED(l.schema, l.name)
  AND lower(m.sql) || ' ' GLOB '*[^a-z0-9_]' || replace(replace(lower(l.name), '[', '[[]'), '"', '""') || '[^a-z0-9_]*'
ORDER BY 5
