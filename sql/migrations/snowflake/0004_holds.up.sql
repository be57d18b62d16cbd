CREATE TABLE IF NOT EXISTS {holds} (
  hold_id VARCHAR NOT NULL,
  table_name VARCHAR NOT NULL,
  row_filter VARCHAR NOT NULL,
  reason VARCHAR NOT NULL,
  added_at TIMESTAMP_LTZ NOT NULL,
  added_by VARCHAR NOT NULL,
  added_run_id VARCHAR NOT NULL,
  released_at TIMESTAMP_LTZ,
  released_by VARCHAR,
  released_run_id VARCHAR,
  release_reason VARCHAR,
  target VARCHAR NOT NULL,
  PRIMARY KEY (hold_id)
);

-- Keys are not enforced, so two first runs could each insert the one row. It is made with its table instead.
CREATE TABLE IF NOT EXISTS {hold_gate} AS SELECT 1::INTEGER AS id, ''::VARCHAR AS stamp;
