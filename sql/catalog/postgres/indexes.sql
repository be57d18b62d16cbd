SELECT n.nspname, c.relname, x.relname, i.indisprimary, i.indisunique, k.position, a.attname
FROM pg_catalog.pg_class c
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_index i ON i.indrelid = c.oid AND i.indisvalid AND i.indpred IS NULL
JOIN pg_catalog.pg_class x ON x.oid = i.indexrelid
JOIN LATERAL unnest(i.indkey) WITH ORDINALITY AS k (attnum, position) ON k.position <= i.indnkeyatts
LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum = k.attnum
WHERE WANTED(n.nspname, c.relname)
ORDER BY c.oid, x.relname, k.position
