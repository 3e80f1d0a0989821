# Sends the extracts in the folder "in", and lands them as Parquet, a folder a state:
#   piecewise run --once piecewise.yaml
# An extract that changes afterwards is refused, unless the table has on-change: add or replace.
senders:
  - source: [in]
    to: queue
    changed-only: true
receivers:
  - from: queue
    into: sales
    table:
      schema: sales.yaml
      format: parquet
      partition-by: state
