CREATE TABLE IF NOT EXISTS {holds} (
  hold_id varchar(64) NOT NULL,
  table_name varchar(300) NOT NULL,
  row_filter mediumtext NOT NULL,
  reason mediumtext NOT NULL,
  added_at datetime(6) NOT NULL,
  added_by mediumtext NOT NULL,
  added_run_id varchar(64) NOT NULL,
  released_at datetime(6),
  released_by mediumtext,
  released_run_id varchar(64),
  release_reason mediumtext,
  target mediumtext NOT NULL,
  PRIMARY KEY (hold_id)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS {hold_gate} (
  id integer NOT NULL,
  stamp varchar(64) NOT NULL,
  PRIMARY KEY (id)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

INSERT INTO {hold_gate} (id, stamp) SELECT 1, '' FROM DUAL WHERE NOT EXISTS (SELECT 1 FROM {hold_gate});
