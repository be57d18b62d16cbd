# promtool test rules alerts_test.yaml
rule_files: [alerts.yaml]
evaluation_interval: 1h
tests:
  - name: one success at the start, then refusals
    interval: 1h
    input_series:
      - {series: 'housekeep_last_success_timestamp_seconds{command="apply"}', values: 0x60}
      - {series: 'housekeep_last_run_timestamp_seconds{command="apply"}', values: 0x60}
      - {series: 'housekeep_last_run_exit_code{command="apply"}', values: 0x23 3x23 1x10}
      - {series: 'housekeep_table_refusals{command="apply",table="edw.orders"}', values: 0x23 1x23}
      - {series: 'housekeep_table_overdue_seconds{command="apply",table="raw.visits"}', values: 0+3600x60}
    alert_rule_test:
      - {eval_time: 10h, alertname: HousekeepRefused}
      - {eval_time: 30h, alertname: HousekeepFailed}
      - {eval_time: 30h, alertname: HousekeepMissing}
      - {eval_time: 48h, alertname: HousekeepOverdue}
      - {eval_time: 50h, alertname: HousekeepNotSucceeding}
      - eval_time: 30h
        alertname: HousekeepRefused
        exp_alerts:
          - exp_labels: {command: apply, table: edw.orders}
            exp_annotations: {summary: A guard refused to change edw.orders. A person must decide.}
      - eval_time: 50h
        alertname: HousekeepFailed
        exp_alerts:
          - exp_labels: {command: apply}
            exp_annotations: {summary: housekeep apply exited 1.}
      - eval_time: 49h
        alertname: HousekeepOverdue
        exp_alerts:
          - exp_labels: {table: raw.visits}
            exp_annotations: {summary: raw.visits holds data that is more than two days past its time.}
      - eval_time: 51h
        alertname: HousekeepNotSucceeding
        exp_alerts:
          - exp_labels: {command: apply}
            exp_annotations: {summary: housekeep apply has not exited 0 for two nights.}
  - name: no file
    alert_rule_test:
      - eval_time: 2h
        alertname: HousekeepMissing
        exp_alerts:
          - exp_labels: {command: apply}
            exp_annotations: {summary: No metrics of housekeep apply are being collected.}
