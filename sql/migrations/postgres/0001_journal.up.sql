CREATE TABLE IF NOT EXISTS {runs} (
  run_id text NOT NULL,
  command text NOT NULL,
  status text NOT NULL,
  started_at timestamptz NOT NULL,
  finished_at timestamptz,
  as_of timestamptz NOT NULL,
  db_user text NOT NULL,
  os_user text NOT NULL,
  host text NOT NULL,
  policy_hash text NOT NULL,
  note text NOT NULL,
  error text,
  PRIMARY KEY (run_id)
);

CREATE TABLE IF NOT EXISTS {steps} (
  run_id text NOT NULL,
  step_no integer NOT NULL,
  job text NOT NULL,
  rule_name text NOT NULL,
  table_name text NOT NULL,
  action text NOT NULL,
  status text NOT NULL,
  reason text NOT NULL,
  row_count bigint NOT NULL,
  estimated boolean NOT NULL,
  bytes bigint NOT NULL,
  cutoff timestamptz,
  copy_table text NOT NULL,
  guard text NOT NULL,
  accepted text NOT NULL,
  error text NOT NULL,
  started_at timestamptz NOT NULL,
  finished_at timestamptz,
  definition text NOT NULL,
  intent text,
  detail text NOT NULL,
  PRIMARY KEY (run_id, step_no)
);

CREATE INDEX IF NOT EXISTS steps_by_status ON {steps} (status);

CREATE INDEX IF NOT EXISTS steps_by_table ON {steps} (table_name, action);

CREATE TABLE IF NOT EXISTS {copies} (
  copy_table text NOT NULL,
  table_name text NOT NULL,
  generation integer NOT NULL,
  key_columns text NOT NULL,
  date_column text,
  column_expiries text,
  created_at timestamptz NOT NULL,
  protected_until timestamptz,
  layout text NOT NULL,
  PRIMARY KEY (copy_table)
);

CREATE TABLE IF NOT EXISTS {retention_rules} (
  table_name text NOT NULL,
  keep text NOT NULL,
  caps text NOT NULL,
  expiry text NOT NULL,
  updated_at timestamptz NOT NULL,
  PRIMARY KEY (table_name)
);

CREATE TABLE IF NOT EXISTS {leases} (
  name text NOT NULL,
  token text NOT NULL,
  holder text NOT NULL,
  announced boolean NOT NULL,
  expires_at timestamptz NOT NULL,
  PRIMARY KEY (name)
);

CREATE TABLE IF NOT EXISTS {sightings} (
  table_name text NOT NULL,
  mark text NOT NULL,
  since timestamptz NOT NULL,
  PRIMARY KEY (table_name)
);

CREATE TABLE IF NOT EXISTS {missing_keys} (
  scope text NOT NULL,
  key_hash text NOT NULL,
  since timestamptz NOT NULL,
  run_id text NOT NULL,
  PRIMARY KEY (scope, key_hash)
);

CREATE TABLE IF NOT EXISTS {rule_runs} (
  scope text NOT NULL,
  done_at timestamptz NOT NULL,
  PRIMARY KEY (scope)
);
