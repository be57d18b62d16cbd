CREATE OR REPLACE VIEW {changes} COPY GRANTS AS
SELECT s.run_id, s.step_no, s.started_at, s.job, s.rule_name, s.table_name, s.action, s.status, s.row_count, s.estimated, s.bytes,
  s.cutoff, s.copy_table, s.reason, r.command, r.db_user, r.os_user, r.host, r.note
FROM {steps} s JOIN {runs} r ON r.run_id = s.run_id
WHERE s.status = 'done' OR s.row_count > 0 AND s.status NOT IN ('planned', 'refused');

CREATE OR REPLACE VIEW {table_totals} COPY GRANTS AS
SELECT table_name, action, COUNT(*) AS step_count, SUM(row_count) AS row_count, SUM(bytes) AS bytes, MIN(started_at) AS first_at, MAX(started_at) AS last_at
FROM {changes}
GROUP BY table_name, action;

CREATE OR REPLACE VIEW {problems} COPY GRANTS AS
SELECT run_id, step_no, started_at, job, rule_name, table_name, action, status, guard, reason
FROM {steps}
WHERE status IN ('failed', 'refused', 'busy', 'interrupted');

CREATE OR REPLACE VIEW {overrides} COPY GRANTS AS
SELECT s.run_id, s.step_no, s.started_at, s.table_name, s.action, s.status, s.row_count, s.accepted, r.db_user, r.os_user, r.host, r.note
FROM {steps} s JOIN {runs} r ON r.run_id = s.run_id
WHERE s.accepted <> '';

CREATE OR REPLACE VIEW {active_holds} COPY GRANTS AS
SELECT hold_id, table_name, row_filter, reason, added_at, added_by
FROM {holds}
WHERE released_at IS NULL;
