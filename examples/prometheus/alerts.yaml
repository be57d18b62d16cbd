groups:
  - name: housekeep
    rules:
      - alert: HousekeepNotSucceeding
        expr: time() - housekeep_last_success_timestamp_seconds{command="apply"} > 50 * 3600
        annotations:
          summary: housekeep apply has not exited 0 for two nights.
      - alert: HousekeepMissing
        expr: absent(housekeep_last_run_timestamp_seconds{command="apply"})
        for: 1h
        annotations:
          summary: No metrics of housekeep apply are being collected.
      - alert: HousekeepFailed
        expr: housekeep_last_run_exit_code == 1 or housekeep_last_run_exit_code == 2
        annotations:
          summary: housekeep {{ $labels.command }} exited {{ $value }}.
      - alert: HousekeepRefused
        expr: housekeep_table_refusals{command="apply"} > 0
        annotations:
          summary: A guard refused to change {{ $labels.table }}. A person must decide.
      - alert: HousekeepOverdue
        expr: max by (table) (housekeep_table_overdue_seconds) > 2 * 86400
        annotations:
          summary: "{{ $labels.table }} holds data that is more than two days past its time."
