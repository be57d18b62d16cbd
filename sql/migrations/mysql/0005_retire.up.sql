CREATE TABLE IF NOT EXISTS {retired} (
  retirement_id varchar(64) NOT NULL,
  table_name varchar(300) NOT NULL,
  quarantine_table varchar(300) NOT NULL,
  state varchar(64) NOT NULL,
  run_id varchar(64) NOT NULL,
  quarantined_at datetime(6) NOT NULL,
  drop_after datetime(6) NOT NULL,
  ended_at datetime(6),
  freed_at datetime(6),
  row_count bigint NOT NULL,
  bytes bigint NOT NULL,
  owner mediumtext NOT NULL,
  location mediumtext NOT NULL,
  reason mediumtext NOT NULL,
  definition mediumtext NOT NULL,
  detail mediumtext NOT NULL,
  PRIMARY KEY (retirement_id)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS {table_usage} (
  table_name varchar(300) NOT NULL,
  table_id varchar(300) NOT NULL,
  read_count bigint NOT NULL,
  write_count bigint NOT NULL,
  watched_since datetime(6) NOT NULL,
  sampled_at datetime(6) NOT NULL,
  last_read datetime(6),
  last_write datetime(6),
  PRIMARY KEY (table_name)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
