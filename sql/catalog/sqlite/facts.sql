-- Only the pages themselves tell a table's size. Its rows are the cells of its leaves, or of all its pages if it has no rowid.
-- Grouping stands in for joins, which would scan one catalog once for each row of another.
WITH tree AS (
  SELECT max(tbl) AS tbl, max(is_table) AS is_table, max(wr) AS wr, sum(bytes) AS bytes, sum(cells) AS cells, sum(leaves) AS leaves
  FROM (
    SELECT name, NULL AS tbl, 0 AS is_table, 0 AS wr, pgsize AS bytes, ncell AS cells, ncell * (pagetype = 'leaf') AS leaves FROM dbstat
    UNION ALL
    SELECT name, tbl_name, type = 'table', 0, 0, 0, 0 FROM sqlite_schema WHERE type IN ('table', 'index')
    UNION ALL
    SELECT name, NULL, 0, wr, 0, 0, 0 FROM pragma_table_list WHERE schema = 'main'
  ) GROUP BY name
)
SELECT 'main', tbl, '', sum(is_table * CASE WHEN wr THEN cells ELSE leaves END), sum(bytes), NULL
FROM tree WHERE tbl IS NOT NULL AND WANTED('main', tbl) GROUP BY tbl
