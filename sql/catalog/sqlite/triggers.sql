WITH g AS (
  SELECT name, tbl_name, upper(replace(replace(replace(sql, char(10), ' '), char(13), ' '), char(9), ' ')) AS ddl
  FROM sqlite_schema WHERE type = 'trigger'
)
SELECT l.schema, l.name, g.name, e.column1
FROM pragma_table_list l
JOIN g ON g.tbl_name = l.name COLLATE NOCASE
JOIN (VALUES ('INSERT'), ('UPDATE'), ('DELETE')) e ON instr(substr(g.ddl, 1, instr(g.ddl, ' ON ')), ' ' || e.column1 || ' ') > 0
WHERE WANTED(l.schema, l.name)
ORDER BY g.name
