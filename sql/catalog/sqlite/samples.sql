SELECT DISTINCT 'main', s.tbl, c.name FROM sqlite_stat4 s JOIN pragma_index_xinfo(s.idx) c
WHERE c.name IS NOT NULL AND WANTED('main', s.tbl)
