# Small files take the broker. The rest take a share, at no more than 50 MB a second
# and with at most 4 GiB waiting there. The broker's password is in PIECEWISE_AMQP_PASSWORD.
senders:
  - source: outbox
    watch: true
    routes:
      - when: fileInfo.size < 2 * MB
        to: amqp://piecewise@broker.example/?queue=small
    to: share-queue
    rate: 50MB
    max-queued: 4GiB
