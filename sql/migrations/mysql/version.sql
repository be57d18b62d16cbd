CREATE TABLE IF NOT EXISTS {housekeep_version} (
  version bigint NOT NULL,
  dirty boolean NOT NULL,
  PRIMARY KEY (version)
) ENGINE = InnoDB DEFAULT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin;
