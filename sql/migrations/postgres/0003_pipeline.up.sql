CREATE TABLE IF NOT EXISTS {pipeline_runs} (
  run_id text NOT NULL,
  pipeline text NOT NULL,
  run_key text NOT NULL,
  status text NOT NULL,
  reason text NOT NULL,
  lapsed boolean NOT NULL,
  host text NOT NULL,
  started_at timestamptz NOT NULL,
  expires_at timestamptz NOT NULL,
  ended_at timestamptz,
  end_run_id text,
  keep text NOT NULL,
  scratch text NOT NULL,
  has_scratch boolean NOT NULL,
  scratch_archive text,
  scratch_archived_at timestamptz,
  exit_code bigint,
  peak_memory bigint NOT NULL,
  leftovers integer NOT NULL,
  detail text NOT NULL,
  PRIMARY KEY (run_id)
);

CREATE INDEX IF NOT EXISTS pipeline_runs_by_status ON {pipeline_runs} (status);

CREATE INDEX IF NOT EXISTS pipeline_runs_by_name ON {pipeline_runs} (pipeline, started_at);

CREATE INDEX IF NOT EXISTS pipeline_runs_by_scratch ON {pipeline_runs} (has_scratch);

CREATE TABLE IF NOT EXISTS {pipeline_tables} (
  table_name text NOT NULL,
  run_id text NOT NULL,
  made boolean NOT NULL,
  PRIMARY KEY (table_name, run_id)
);
