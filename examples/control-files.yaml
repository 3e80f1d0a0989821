# orders.dat waits for orders.ctl, and goes only if it has the checksum, count and
# filesize that are written there. Both files are deleted once the receiver says that
# the data has landed.
senders:
  - source: outbox
    target-name: .
    to: queue
    watch: true
    control-pattern: '^(.*)\.dat$'
    control-name: '$1.ctl'
    after: delete
