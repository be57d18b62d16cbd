CREATE TABLE IF NOT EXISTS {archives} (
  file VARCHAR NOT NULL,
  location VARCHAR NOT NULL,
  table_name VARCHAR NOT NULL,
  run_id VARCHAR NOT NULL,
  step_no INTEGER NOT NULL,
  state VARCHAR NOT NULL,
  row_count BIGINT NOT NULL,
  bytes BIGINT NOT NULL,
  sha256 VARCHAR NOT NULL,
  archived_at TIMESTAMP_LTZ NOT NULL,
  restored_at TIMESTAMP_LTZ,
  restored_rows VARCHAR NOT NULL,
  layout VARCHAR NOT NULL,
  PRIMARY KEY (file)
);

CREATE TABLE IF NOT EXISTS {restored_keys} (
  key_table VARCHAR NOT NULL,
  table_name VARCHAR NOT NULL,
  protected_until TIMESTAMP_LTZ NOT NULL,
  layout VARCHAR NOT NULL,
  PRIMARY KEY (key_table)
);
