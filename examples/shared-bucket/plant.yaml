# The plant seals what appears in its outbox, and deletes that once the office has signed for it.
senders:
  - source: outbox
    target-name: .
    to: ${env:QUEUE}
    max-queued: 10GiB
    identity: plant
    recipient: office.pub
    watch: true
    after: delete
