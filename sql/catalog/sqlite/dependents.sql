-- Nothing records what uses a table, so these are definitions for the dialect to search.
SELECT type || ' ' || name, tbl_name, sql FROM sqlite_schema WHERE type IN ('view', 'trigger') ORDER BY 1
