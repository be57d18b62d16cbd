CREATE TABLE IF NOT EXISTS {retired} (
  retirement_id text NOT NULL,
  table_name text NOT NULL,
  quarantine_table text NOT NULL,
  state text NOT NULL,
  run_id text NOT NULL,
  quarantined_at timestamptz NOT NULL,
  drop_after timestamptz NOT NULL,
  ended_at timestamptz,
  freed_at timestamptz,
  row_count bigint NOT NULL,
  bytes bigint NOT NULL,
  owner text NOT NULL,
  location text NOT NULL,
  reason text NOT NULL,
  definition text NOT NULL,
  detail text NOT NULL,
  PRIMARY KEY (retirement_id)
);

CREATE TABLE IF NOT EXISTS {table_usage} (
  table_name text NOT NULL,
  table_id text NOT NULL,
  read_count bigint NOT NULL,
  write_count bigint NOT NULL,
  watched_since timestamptz NOT NULL,
  sampled_at timestamptz NOT NULL,
  last_read timestamptz,
  last_write timestamptz,
  PRIMARY KEY (table_name)
);
