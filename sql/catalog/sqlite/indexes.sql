-- The primary key comes from the columns, because the rowid's alias has no index.
SELECT l.schema, l.name, '', 1, 1, x.pk, x.name
FROM pragma_table_list l JOIN pragma_table_xinfo(l.name) x
WHERE WANTED(l.schema, l.name) AND l.type = 'table' AND x.pk > 0
UNION ALL
SELECT l.schema, l.name, i.name, 0, i."unique", c.seqno + 1, c.name
FROM pragma_table_list l JOIN pragma_index_list(l.name) i JOIN pragma_index_info(i.name) c
WHERE WANTED(l.schema, l.name) AND i.origin <> 'pk' AND NOT i.partial
ORDER BY 2, 3, 6
