CREATE TABLE IF NOT EXISTS {runs} (
  run_id varchar(64) NOT NULL,
  command varchar(64) NOT NULL,
  status varchar(64) NOT NULL,
  started_at datetime(6) NOT NULL,
  finished_at datetime(6),
  as_of datetime(6) NOT NULL,
  db_user varchar(300) NOT NULL,
  os_user varchar(300) NOT NULL,
  host varchar(300) NOT NULL,
  policy_hash varchar(64) NOT NULL,
  note mediumtext NOT NULL,
  error mediumtext,
  PRIMARY KEY (run_id)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS {steps} (
  run_id varchar(64) NOT NULL,
  step_no integer NOT NULL,
  job varchar(64) NOT NULL,
  rule_name varchar(300) NOT NULL,
  table_name varchar(300) NOT NULL,
  action varchar(64) NOT NULL,
  status varchar(64) NOT NULL,
  reason mediumtext NOT NULL,
  row_count bigint NOT NULL,
  estimated boolean NOT NULL,
  bytes bigint NOT NULL,
  cutoff datetime(6),
  copy_table varchar(300) NOT NULL,
  guard varchar(64) NOT NULL,
  accepted varchar(300) NOT NULL,
  error mediumtext NOT NULL,
  started_at datetime(6) NOT NULL,
  finished_at datetime(6),
  definition mediumtext NOT NULL,
  intent mediumtext,
  detail mediumtext NOT NULL,
  PRIMARY KEY (run_id, step_no),
  KEY steps_by_status (status),
  KEY steps_by_table (table_name, action)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS {copies} (
  copy_table varchar(300) NOT NULL,
  table_name varchar(300) NOT NULL,
  generation integer NOT NULL,
  key_columns mediumtext NOT NULL,
  date_column varchar(300),
  column_expiries mediumtext,
  created_at datetime(6) NOT NULL,
  protected_until datetime(6),
  layout mediumtext NOT NULL,
  PRIMARY KEY (copy_table)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS {retention_rules} (
  table_name varchar(300) NOT NULL,
  keep varchar(300) NOT NULL,
  caps varchar(300) NOT NULL,
  expiry mediumtext NOT NULL,
  updated_at datetime(6) NOT NULL,
  PRIMARY KEY (table_name)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS {leases} (
  name varchar(300) NOT NULL,
  token varchar(64) NOT NULL,
  holder varchar(300) NOT NULL,
  announced boolean NOT NULL,
  expires_at datetime(6) NOT NULL,
  PRIMARY KEY (name)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS {sightings} (
  table_name varchar(300) NOT NULL,
  mark varchar(300) NOT NULL,
  since datetime(6) NOT NULL,
  PRIMARY KEY (table_name)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS {missing_keys} (
  scope varchar(64) NOT NULL,
  key_hash varchar(64) NOT NULL,
  since datetime(6) NOT NULL,
  run_id varchar(64) NOT NULL,
  PRIMARY KEY (scope, key_hash)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;

CREATE TABLE IF NOT EXISTS {rule_runs} (
  scope varchar(64) NOT NULL,
  done_at datetime(6) NOT NULL,
  PRIMARY KEY (scope)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
