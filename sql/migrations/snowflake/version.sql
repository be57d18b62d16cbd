CREATE TABLE IF NOT EXISTS {housekeep_version} (
  version BIGINT NOT NULL,
  dirty BOOLEAN NOT NULL,
  PRIMARY KEY (version)
);
