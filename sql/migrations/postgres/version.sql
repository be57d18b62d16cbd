CREATE TABLE IF NOT EXISTS {housekeep_version} (
  version bigint NOT NULL,
  dirty boolean NOT NULL,
  PRIMARY KEY (version)
);
