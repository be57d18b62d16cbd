CREATE TABLE IF NOT EXISTS {holds} (
  hold_id text NOT NULL,
  table_name text NOT NULL,
  row_filter text NOT NULL,
  reason text NOT NULL,
  added_at timestamptz NOT NULL,
  added_by text NOT NULL,
  added_run_id text NOT NULL,
  released_at timestamptz,
  released_by text,
  released_run_id text,
  release_reason text,
  target text NOT NULL,
  PRIMARY KEY (hold_id)
);

CREATE TABLE IF NOT EXISTS {hold_gate} (
  id integer NOT NULL,
  stamp text NOT NULL,
  PRIMARY KEY (id)
);

INSERT INTO {hold_gate} (id, stamp) SELECT 1, '' WHERE NOT EXISTS (SELECT 1 FROM {hold_gate});
