SELECT 'trigger ' || name, 'main', tbl_name, sql FROM sqlite_schema WHERE type = 'trigger' ORDER BY name
