SELECT table_schema, table_name, column_name,
  CASE WHEN data_type = 'bigint' AND column_type LIKE '%unsigned%' OR data_type IN ('decimal', 'bit') THEN 'decimal'
       WHEN data_type IN ('tinyint', 'smallint', 'mediumint', 'int', 'bigint', 'year') THEN 'integer'
       WHEN data_type IN ('float', 'double') THEN 'float'
       WHEN data_type IN ('enum', 'set') THEN 'enum'
       WHEN data_type LIKE '%char' OR data_type LIKE '%text' THEN 'text'
       WHEN data_type LIKE '%binary' OR data_type LIKE '%blob' THEN 'binary'
       WHEN data_type = 'uuid' THEN 'uuid'
       WHEN data_type = 'date' THEN 'date'
       WHEN data_type = 'datetime' THEN 'timestamp'
       WHEN data_type = 'timestamp' THEN 'instant'
       WHEN data_type = 'json' THEN 'json'
       ELSE 'other' END,
  column_type,
  CONCAT(column_type, COALESCE(CONCAT(' CHARACTER SET ', character_set_name, ' COLLATE ', collation_name), '')),
  COALESCE(CONCAT(character_set_name, ' ', collation_name), ''),
  COALESCE(numeric_scale, datetime_precision, 0),
  is_nullable = 'YES',
  COALESCE(collation_name NOT LIKE '%nopad_bin' AND collation_name NOT LIKE '%0900_bin', 0),
  data_type = 'char',
  COALESCE(generation_expression <> '', 0),
  extra LIKE '%auto_increment%' OR COALESCE(column_default LIKE '%uuid%(%' OR column_default LIKE 'nextval(%', 0),
  extra LIKE '%on update%',
  0
FROM information_schema.columns
WHERE WANTED(table_schema, table_name)
ORDER BY ordinal_position
