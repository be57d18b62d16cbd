CREATE TABLE IF NOT EXISTS {pipeline_runs} (
  run_id VARCHAR NOT NULL,
  pipeline VARCHAR NOT NULL,
  run_key VARCHAR NOT NULL,
  status VARCHAR NOT NULL,
  reason VARCHAR NOT NULL,
  lapsed BOOLEAN NOT NULL,
  host VARCHAR NOT NULL,
  started_at TIMESTAMP_LTZ NOT NULL,
  expires_at TIMESTAMP_LTZ NOT NULL,
  ended_at TIMESTAMP_LTZ,
  end_run_id VARCHAR,
  keep VARCHAR NOT NULL,
  scratch VARCHAR NOT NULL,
  has_scratch BOOLEAN NOT NULL,
  scratch_archive VARCHAR,
  scratch_archived_at TIMESTAMP_LTZ,
  exit_code BIGINT,
  peak_memory BIGINT NOT NULL,
  leftovers INTEGER NOT NULL,
  detail VARCHAR NOT NULL,
  PRIMARY KEY (run_id)
);

CREATE TABLE IF NOT EXISTS {pipeline_tables} (
  table_name VARCHAR NOT NULL,
  run_id VARCHAR NOT NULL,
  made BOOLEAN NOT NULL,
  PRIMARY KEY (table_name, run_id)
);
