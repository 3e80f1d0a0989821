console: 127.0.0.1:0
senders:
  - {label: branch, source: [outbox], to: queue, target-name: ., watch: true, settle: 200ms, state: state,
     source-host: oslo, identity: oslo, recipient: office.pub, after: delete}
  - {label: archive, source: [archive], to: queue, target-name: ., watch: true, settle: 200ms, state: state,
     source-host: oslo, identity: oslo, recipient: office.pub, count: 524288, rate: 1MiB}
  - {label: ship, source: [ship], to: radio, target-name: ., watch: true, settle: 200ms, state: state,
     source-host: nordlys, identity: nordlys, recipient: office.pub, count: 32768}
  - {label: shops, source: [shops], to: rows, target-name: ., watch: true, settle: 200ms, state: state,
     source-host: shop-7, after: delete}
receivers:
  - label: office
    from: queue
    into: inbox
    identity: office
    partner: {oslo: oslo.pub, nordlys: nordlys.pub}
    if-exists: fail
    overdue: 20s
    expect:
      - {name: 'orders-*.csv', partner: oslo, every: 1m}
      - {name: 'payroll-*.dat', partner: oslo, by: '23:59'}
      - {name: 'rates.csv', every: 2s}
  - label: warehouse
    from: rows
    into: sales
    table: {schema: sales.yaml}
