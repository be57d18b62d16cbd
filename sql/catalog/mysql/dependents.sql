-- Nothing records what uses a table, so these are definitions for the dialect to search.
SELECT CONCAT('view ', table_schema, '.', table_name), '', view_definition
FROM information_schema.views
WHERE table_schema NOT IN ('information_schema', 'mysql', 'performance_schema', 'sys')
ORDER BY 1
