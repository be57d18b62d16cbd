-- Only the pages themselves tell a table's size. Its rows are the cells of its leaves, or of all its pages if it has no rowid.
WITH tree AS MATERIALIZED (
  SELECT name, sum(pgsize) AS bytes, sum(ncell) AS cells, sum(ncell * (pagetype = 'leaf')) AS leaves FROM dbstat GROUP BY name
), sized AS MATERIALIZED (
  SELECT m.tbl_name AS name, sum(t.bytes) AS bytes, sum(t.cells * (m.type = 'table')) AS cells, sum(t.leaves * (m.type = 'table')) AS leaves
  FROM sqlite_schema m JOIN tree t ON t.name = m.name GROUP BY m.tbl_name
)
SELECT l.schema, l.name, '', CASE WHEN l.wr THEN s.cells ELSE s.leaves END, s.bytes, NULL
FROM pragma_table_list l CROSS JOIN sized s ON s.name = l.name
WHERE WANTED(l.schema, l.name)
