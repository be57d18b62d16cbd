-- CREATE SCHEMA IF NOT EXISTS needs the privilege even when the schema is there, so this file
-- runs only when version.sql finds no schema.
CREATE SCHEMA IF NOT EXISTS {} DEFAULT_DDL_COLLATION = '';
