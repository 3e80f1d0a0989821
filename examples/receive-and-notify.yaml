# Lands files read-only under the day's folder, never over an older one, and runs
# a command for each. The broker's password is in PIECEWISE_AMQP_PASSWORD.
log-format: json
receivers:
  - from: amqp://piecewise@broker.example/?queue=payroll
    into: inbox
    name: '${now().Format("2006-01-02")}/${fileInfo.filename}'
    if-exists: rename
    permissions: 0444
    events: landed.jsonl
    on-arrival: [sh, -c, 'echo "$PIECEWISE_FILE" >> arrivals.txt']
