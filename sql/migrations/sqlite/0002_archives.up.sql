CREATE TABLE IF NOT EXISTS {archives} (
  file text NOT NULL,
  location text NOT NULL,
  table_name text NOT NULL,
  run_id text NOT NULL,
  step_no integer NOT NULL,
  state text NOT NULL,
  row_count bigint NOT NULL,
  bytes bigint NOT NULL,
  sha256 text NOT NULL,
  archived_at timestamp NOT NULL,
  restored_at timestamp,
  restored_rows text NOT NULL,
  layout text NOT NULL,
  PRIMARY KEY (file)
);

CREATE INDEX IF NOT EXISTS {archives_by_table} ON {.archives} (table_name);

CREATE INDEX IF NOT EXISTS {archives_by_state} ON {.archives} (state);

CREATE TABLE IF NOT EXISTS {restored_keys} (
  key_table text NOT NULL,
  table_name text NOT NULL,
  protected_until timestamp NOT NULL,
  layout text NOT NULL,
  PRIMARY KEY (key_table)
);
