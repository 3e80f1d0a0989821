# Prometheus alert rules for Piecewise. Name this file under rule_files, and scrape the address
# of --metrics in a job called piecewise. deadlines.md says what each alert means.
groups:
  - name: piecewise
    rules:
      - alert: PiecewiseDown
        expr: up{job="piecewise"} == 0 or absent(up{job="piecewise"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Piecewise does not answer, so nothing watches its deadlines

      - alert: PiecewiseFileLate
        expr: piecewise_open_problems{kind="late"} > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} lacks an expected file: see piecewise status"

      - alert: PiecewiseFileDueSoon
        expr: increase(piecewise_deadline_events_total{event="fileDueSoon"}[10m]) > 0
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.name }} has warned of a file that is due soon"

      - alert: PiecewiseAgentBlocked
        expr: piecewise_open_problems{kind=~"stopped|waiting|no-room"} > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.name }} has a problem of the kind {{ $labels.kind }}: see piecewise status"

      - alert: PiecewiseTransferStuck
        expr: piecewise_open_problems{kind!~"late|stopped|waiting|no-room"} > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} has a problem of the kind {{ $labels.kind }}: see piecewise status"

      - alert: PiecewiseRefusals
        expr: increase(piecewise_refusals_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.name }} has refused or failed something: see piecewise history"
