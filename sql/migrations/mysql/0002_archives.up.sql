CREATE TABLE IF NOT EXISTS {archives} (
  file varchar(300) NOT NULL,
  location mediumtext NOT NULL,
  table_name varchar(300) NOT NULL,
  run_id varchar(300) NOT NULL,
  step_no integer NOT NULL,
  state varchar(300) NOT NULL,
  row_count bigint NOT NULL,
  bytes bigint NOT NULL,
  sha256 varchar(300) NOT NULL,
  archived_at datetime(6) NOT NULL,
  restored_at datetime(6),
  restored_rows mediumtext NOT NULL,
  layout mediumtext NOT NULL,
  PRIMARY KEY (file),
  KEY archives_by_table (table_name),
  KEY archives_by_state (state)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS {restored_keys} (
  key_table varchar(300) NOT NULL,
  table_name varchar(300) NOT NULL,
  protected_until datetime(6) NOT NULL,
  layout mediumtext NOT NULL,
  PRIMARY KEY (key_table)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
