-- The catalog has no sizes. A column may take any of the rowid's three names.
-- Grouping stands in for a join, which would scan one catalog once for each row of the other.
SELECT 'main', name, max(kind), max(sql), 0, 0, '', max(row_id) FROM (
SELECT l.name, CASE l.type WHEN 'table' THEN 'table' WHEN 'view' THEN 'view' ELSE 'other' END AS kind, '' AS sql,
  CASE WHEN l.type = 'table' AND NOT l.wr THEN COALESCE((
    SELECT n.column1 FROM (VALUES ('rowid'), ('_rowid_'), ('oid')) n
    WHERE n.column1 NOT IN (SELECT lower(c.name) FROM pragma_table_xinfo(l.name) c)), '') ELSE '' END AS row_id
FROM pragma_table_list l
WHERE l.schema = 'main' AND WANTED(l.schema, l.name)
UNION ALL
SELECT name, '', sql, '' FROM sqlite_schema WHERE type IN ('table', 'view') AND WANTED('main', name)
) GROUP BY name
