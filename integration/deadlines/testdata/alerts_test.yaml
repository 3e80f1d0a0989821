# For promtool test rules.
rule_files: [../../../docs/alerts.yaml]
tests:
  - name: a healthy receiver raises nothing, nor does a short wait or a restart
    interval: 1m
    input_series:
      - {series: 'up{job="piecewise"}', values: 1 0 1+0x30}
      - {series: 'piecewise_open_problems{name="inbox",kind="late"}', values: 0+0x30}
      - {series: 'piecewise_open_problems{name="inbox",kind="waiting"}', values: 1 1 1 0+0x30}
      - {series: 'piecewise_refusals_total{name="inbox"}', values: 4 4 0+0x30}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[30m])', eval_time: 25m, exp_samples: []}

  - name: a file is due soon, is late, and comes
    interval: 1m
    input_series:
      - {series: 'piecewise_deadline_events_total{name="inbox",event="fileDueSoon"}', values: 0 0 1+0x30}
      - {series: 'piecewise_open_problems{name="inbox",kind="late"}', values: 0+0x4 1+0x19 0+0x5}
    alert_rule_test:
      - alertname: PiecewiseFileDueSoon
        eval_time: 2m
        exp_alerts:
          - exp_labels: {name: inbox, event: fileDueSoon, severity: info}
            exp_annotations: {summary: inbox has warned of a file that is due soon}
      - alertname: PiecewiseFileLate
        eval_time: 5m
        exp_alerts:
          - exp_labels: {name: inbox, kind: late, severity: critical}
            exp_annotations: {summary: "inbox lacks an expected file: see piecewise status"}
      - {alertname: PiecewiseFileDueSoon, eval_time: 20m}
      - {alertname: PiecewiseTransferStuck, eval_time: 24m}
      - {alertname: PiecewiseFileLate, eval_time: 25m}

  - name: problems that last
    interval: 1m
    input_series:
      - {series: 'up{job="piecewise"}', values: 0+0x20}
      - {series: 'piecewise_open_problems{name="inbox",kind="waiting"}', values: 1+0x20}
      - {series: 'piecewise_open_problems{name="inbox",kind="stalled"}', values: 2+0x20}
      - {series: 'piecewise_refusals_total{name="inbox"}', values: 0 1+0x20}
    alert_rule_test:
      - alertname: PiecewiseDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: {job: piecewise, severity: critical}
            exp_annotations: {summary: "Piecewise does not answer, so nothing watches its deadlines"}
      - alertname: PiecewiseRefusals
        eval_time: 2m
        exp_alerts:
          - exp_labels: {name: inbox, severity: warning}
            exp_annotations: {summary: "inbox has refused or failed something: see piecewise history"}
      - alertname: PiecewiseAgentBlocked
        eval_time: 5m
        exp_alerts:
          - exp_labels: {name: inbox, kind: waiting, severity: critical}
            exp_annotations: {summary: "inbox has a problem of the kind waiting: see piecewise status"}
      - {alertname: PiecewiseTransferStuck, eval_time: 14m}
      - alertname: PiecewiseTransferStuck
        eval_time: 15m
        exp_alerts:
          - exp_labels: {name: inbox, kind: stalled, severity: warning}
            exp_annotations: {summary: "inbox has a problem of the kind stalled: see piecewise status"}
