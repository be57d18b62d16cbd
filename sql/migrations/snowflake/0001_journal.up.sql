CREATE TABLE IF NOT EXISTS {runs} (
  run_id VARCHAR NOT NULL,
  command VARCHAR NOT NULL,
  status VARCHAR NOT NULL,
  started_at TIMESTAMP_LTZ NOT NULL,
  finished_at TIMESTAMP_LTZ,
  as_of TIMESTAMP_LTZ NOT NULL,
  db_user VARCHAR NOT NULL,
  os_user VARCHAR NOT NULL,
  host VARCHAR NOT NULL,
  policy_hash VARCHAR NOT NULL,
  note VARCHAR NOT NULL,
  error VARCHAR,
  PRIMARY KEY (run_id)
);

CREATE TABLE IF NOT EXISTS {steps} (
  run_id VARCHAR NOT NULL,
  step_no INTEGER NOT NULL,
  job VARCHAR NOT NULL,
  rule_name VARCHAR NOT NULL,
  table_name VARCHAR NOT NULL,
  action VARCHAR NOT NULL,
  status VARCHAR NOT NULL,
  reason VARCHAR NOT NULL,
  row_count BIGINT NOT NULL,
  estimated BOOLEAN NOT NULL,
  bytes BIGINT NOT NULL,
  cutoff TIMESTAMP_LTZ,
  copy_table VARCHAR NOT NULL,
  guard VARCHAR NOT NULL,
  accepted VARCHAR NOT NULL,
  error VARCHAR NOT NULL,
  started_at TIMESTAMP_LTZ NOT NULL,
  finished_at TIMESTAMP_LTZ,
  definition VARCHAR NOT NULL,
  intent VARCHAR,
  detail VARCHAR NOT NULL,
  PRIMARY KEY (run_id, step_no)
);

CREATE TABLE IF NOT EXISTS {copies} (
  copy_table VARCHAR NOT NULL,
  table_name VARCHAR NOT NULL,
  generation INTEGER NOT NULL,
  key_columns VARCHAR NOT NULL,
  date_column VARCHAR,
  column_expiries VARCHAR,
  created_at TIMESTAMP_LTZ NOT NULL,
  protected_until TIMESTAMP_LTZ,
  layout VARCHAR NOT NULL,
  PRIMARY KEY (copy_table)
);

CREATE TABLE IF NOT EXISTS {retention_rules} (
  table_name VARCHAR NOT NULL,
  keep VARCHAR NOT NULL,
  caps VARCHAR NOT NULL,
  expiry VARCHAR NOT NULL,
  updated_at TIMESTAMP_LTZ NOT NULL,
  PRIMARY KEY (table_name)
);

CREATE TABLE IF NOT EXISTS {leases} (
  name VARCHAR NOT NULL,
  token VARCHAR NOT NULL,
  holder VARCHAR NOT NULL,
  announced BOOLEAN NOT NULL,
  expires_at TIMESTAMP_LTZ NOT NULL,
  PRIMARY KEY (name)
);

CREATE TABLE IF NOT EXISTS {sightings} (
  table_name VARCHAR NOT NULL,
  mark VARCHAR NOT NULL,
  since TIMESTAMP_LTZ NOT NULL,
  PRIMARY KEY (table_name)
);

CREATE TABLE IF NOT EXISTS {missing_keys} (
  scope VARCHAR NOT NULL,
  key_hash VARCHAR NOT NULL,
  since TIMESTAMP_LTZ NOT NULL,
  run_id VARCHAR NOT NULL,
  PRIMARY KEY (scope, key_hash)
);

CREATE TABLE IF NOT EXISTS {rule_runs} (
  scope VARCHAR NOT NULL,
  done_at TIMESTAMP_LTZ NOT NULL,
  PRIMARY KEY (scope)
);
