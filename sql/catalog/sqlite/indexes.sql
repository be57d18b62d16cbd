-- The primary key comes from the columns, because the rowid's alias has no index.
-- An index with a collation of its own may admit rows that its columns' = cannot tell apart.
WITH finer AS MATERIALIZED (
  SELECT m.name AS tbl, i.name, i.origin
  FROM sqlite_schema m JOIN pragma_index_list(m.name) i JOIN pragma_index_xinfo(i.name) k
  WHERE WANTED('main', m.name) AND m.sql LIKE 'CREATE TABLE %COLLATE%' AND k.key
    AND housekeep_collate(m.sql, k.cid) NOT IN ('', ' COLLATE ' || upper(k.coll))
)
SELECT l.schema, l.name, '', 1, l.name NOT IN (SELECT tbl FROM finer WHERE origin = 'pk'), x.pk, x.name
FROM pragma_table_list l JOIN pragma_table_xinfo(l.name) x
WHERE WANTED(l.schema, l.name) AND l.type = 'table' AND x.pk > 0
UNION ALL
SELECT l.schema, l.name, i.name, 0, i."unique" AND i.name NOT IN (SELECT name FROM finer), c.seqno + 1, c.name
FROM pragma_table_list l JOIN pragma_index_list(l.name) i JOIN pragma_index_info(i.name) c
WHERE WANTED(l.schema, l.name) AND i.origin <> 'pk' AND NOT i.partial
ORDER BY 2, 3, 6
