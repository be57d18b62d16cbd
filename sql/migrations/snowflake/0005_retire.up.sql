CREATE TABLE IF NOT EXISTS {retired} (
  retirement_id VARCHAR NOT NULL,
  table_name VARCHAR NOT NULL,
  quarantine_table VARCHAR NOT NULL,
  state VARCHAR NOT NULL,
  run_id VARCHAR NOT NULL,
  quarantined_at TIMESTAMP_LTZ NOT NULL,
  drop_after TIMESTAMP_LTZ NOT NULL,
  ended_at TIMESTAMP_LTZ,
  freed_at TIMESTAMP_LTZ,
  row_count BIGINT NOT NULL,
  bytes BIGINT NOT NULL,
  owner VARCHAR NOT NULL,
  location VARCHAR NOT NULL,
  reason VARCHAR NOT NULL,
  definition VARCHAR NOT NULL,
  detail VARCHAR NOT NULL,
  PRIMARY KEY (retirement_id)
);

CREATE TABLE IF NOT EXISTS {table_usage} (
  table_name VARCHAR NOT NULL,
  table_id VARCHAR NOT NULL,
  read_count BIGINT NOT NULL,
  write_count BIGINT NOT NULL,
  watched_since TIMESTAMP_LTZ NOT NULL,
  sampled_at TIMESTAMP_LTZ NOT NULL,
  last_read TIMESTAMP_LTZ,
  last_write TIMESTAMP_LTZ,
  PRIMARY KEY (table_name)
);
