# Puts the files that changed since the last run on a disk that a courier carries.
# The courier can neither read nor alter them. Make the key with: piecewise keygen transfer.key
senders:
  - source: reports
    to: courier-disk
    changed-only: true
    parity: 10%
    compress: zstd
    key-file: transfer.key
