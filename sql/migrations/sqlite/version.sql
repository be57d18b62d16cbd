CREATE TABLE IF NOT EXISTS {housekeep_version} (
  version integer NOT NULL,
  dirty boolean NOT NULL,
  PRIMARY KEY (version)
);
