# The head office takes files only from its branches, and expects an export from each by six.
receivers:
  - from: ${env:QUEUE}
    into: inbox
    identity: office
    partner:
      branch1: branch1.pub
      branch2: branch2.pub
      branch3: branch3.pub
    expect:
      - {name: export-*.csv, partner: branch1, by: '06:00'}
      - {name: export-*.csv, partner: branch2, by: '06:00'}
      - {name: export-*.csv, partner: branch3, by: '06:00'}
notify:
  webhook: ${env:ALERTS}
