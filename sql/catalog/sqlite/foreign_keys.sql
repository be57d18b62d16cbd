-- Keys have no names here, and spell their parent in any letter case.
WITH k AS (
  SELECT 'main' AS schema, c.name AS child, p.name AS parent, f.*
  FROM sqlite_schema c
  JOIN pragma_foreign_key_list(c.name) f
  JOIN sqlite_schema p ON p.type = 'table' AND p.name = f."table" COLLATE NOCASE
  WHERE c.type = 'table'
)
SELECT schema, child, 'foreign key ' || (id + 1), schema, parent,
  CASE WHEN on_delete IN ('NO ACTION', 'RESTRICT') THEN '' ELSE on_delete END, "from",
  COALESCE((SELECT x.name FROM pragma_table_xinfo(parent) x WHERE x.name = "to" COLLATE NOCASE OR "to" IS NULL AND x.pk = seq + 1), '')
FROM k
WHERE WANTED(schema, child) OR WANTED(schema, parent)
ORDER BY child, id, seq
