-- pg_partition_tree and pg_get_partkeydef would lock the tables, and the former misses a pending detach.
WITH RECURSIVE tree AS (
  SELECT n.nspname, c.relname, c.oid, 0::oid AS parent, false AS pending, ARRAY[]::oid[] AS path
  FROM pg_catalog.pg_class c
  JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
  WHERE c.relkind = 'p' AND WANTED(n.nspname, c.relname)
  UNION ALL
  SELECT t.nspname, t.relname, i.inhrelid, i.inhparent, i.inhdetachpending, t.path || i.inhrelid
  FROM tree t JOIN pg_catalog.pg_inherits i ON i.inhparent = t.oid
)
SELECT t.nspname, t.relname, n.nspname, c.relname, c.oid::text, pn.nspname, p.relname,
  CASE k.partstrat WHEN 'r' THEN 'RANGE' WHEN 'l' THEN 'LIST' ELSE 'HASH' END || ' (' || (
    SELECT string_agg(COALESCE(quote_ident(a.attname), '(expression)'), ', ' ORDER BY u.position)
    FROM unnest(k.partattrs) WITH ORDINALITY AS u (attnum, position)
    LEFT JOIN pg_catalog.pg_attribute a ON a.attrelid = p.oid AND a.attnum = u.attnum) || ')',
  pg_get_expr(c.relpartbound, 0), t.pending, '',
  CASE c.relkind WHEN 'p' THEN 0 ELSE GREATEST(c.reltuples::int8, pg_stat_get_live_tuples(c.oid)) END,
  GREATEST(c.relpages::int8 * 8192, pg_stat_get_live_tuples(c.oid) * 32)
FROM tree t
JOIN pg_catalog.pg_class c ON c.oid = t.oid
JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
JOIN pg_catalog.pg_class p ON p.oid = t.parent
JOIN pg_catalog.pg_namespace pn ON pn.oid = p.relnamespace
JOIN pg_catalog.pg_partitioned_table k ON k.partrelid = p.oid
ORDER BY t.nspname, t.relname, t.path
