# The settings of the piecewise service. A key is the name of a flag of
# "piecewise send" or "piecewise receive". After a change:
#
#   sudo -u piecewise piecewise run --check /etc/piecewise/piecewise.yaml
#   sudo systemctl reload-or-restart piecewise
#
# As it stands, a file put in outbox arrives in inbox, and is then archived. For two
# hosts, keep the sender on one and the receiver on the other, and give both the
# same queue: a shared folder, or amqps://USER:PASSWORD@HOST/?queue=files
#
# The service can write only under /var/spool/piecewise. For another folder, run
# "systemctl edit piecewise" and add ReadWritePaths=FOLDER under [Service].

senders:
  - source: [/var/spool/piecewise/outbox]
    to: /var/spool/piecewise/queue
    target-name: .
    watch: true
    wait: true
    after: archive
    archive: /var/spool/piecewise/archive
    # Give every sender this line, so that status, history and console find its state.
    state: /var/lib/piecewise

receivers:
  - from: /var/spool/piecewise/queue
    into: /var/spool/piecewise/inbox
    events: /var/spool/piecewise/events.jsonl
