CREATE TABLE IF NOT EXISTS {pipeline_runs} (
  run_id varchar(64) NOT NULL,
  pipeline varchar(300) NOT NULL,
  run_key varchar(300) NOT NULL,
  status varchar(64) NOT NULL,
  reason mediumtext NOT NULL,
  lapsed boolean NOT NULL,
  host varchar(300) NOT NULL,
  started_at datetime(6) NOT NULL,
  expires_at datetime(6) NOT NULL,
  ended_at datetime(6),
  end_run_id varchar(64),
  keep varchar(300) NOT NULL,
  scratch mediumtext NOT NULL,
  has_scratch boolean NOT NULL,
  scratch_archive mediumtext,
  scratch_archived_at datetime(6),
  exit_code bigint,
  peak_memory bigint NOT NULL,
  leftovers integer NOT NULL,
  detail mediumtext NOT NULL,
  PRIMARY KEY (run_id),
  KEY pipeline_runs_by_status (status),
  KEY pipeline_runs_by_name (pipeline, started_at),
  KEY pipeline_runs_by_scratch (has_scratch)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS {pipeline_tables} (
  table_name varchar(300) NOT NULL,
  run_id varchar(64) NOT NULL,
  made boolean NOT NULL,
  PRIMARY KEY (table_name, run_id)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
