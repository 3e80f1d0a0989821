# One file serves every branch. It signs what appears in its outbox, and deletes that once the
# head office has signed for it.
senders:
  - source: ${env:BRANCH}-outbox
    target-name: .
    to: ${env:QUEUE}
    source-host: ${env:BRANCH}
    identity: ${env:BRANCH}
    recipient: office.pub
    watch: true
    after: delete
