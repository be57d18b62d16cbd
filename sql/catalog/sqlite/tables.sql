-- The catalog has no sizes. A column may take any of the rowid's three names.
SELECT l.schema, l.name, CASE l.type WHEN 'table' THEN 'table' WHEN 'view' THEN 'view' ELSE 'other' END,
  (SELECT m.sql FROM sqlite_schema m WHERE m.name = l.name AND m.type <> 'trigger'), 0, 0, '',
  CASE WHEN l.type = 'table' AND NOT l.wr THEN COALESCE((
    SELECT n.column1 FROM (VALUES ('rowid'), ('_rowid_'), ('oid')) n
    WHERE n.column1 NOT IN (SELECT lower(c.name) FROM pragma_table_xinfo(l.name) c)), '') ELSE '' END
FROM pragma_table_list l
WHERE WANTED(l.schema, l.name)
