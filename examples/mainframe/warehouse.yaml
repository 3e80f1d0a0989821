# Loads each extract twice, with a table for each record type. The sender states the record
# format and the code page.
receivers:
  - label: database
    from: amqp://app@broker.example/?queue=to-database
    table:
      into: postgres://etl@db.example/warehouse
      table: shop
      copybook: extract.cpy
      schema: extract.yaml
      table-per-type: true
  - label: hdfs
    from: amqp://app@broker.example/?queue=to-hdfs
    table:
      into: hdfs://etl@namenode.example/warehouse/shop
      copybook: extract.cpy
      schema: extract.yaml
      table-per-type: true
      format: orc
      partition-by: REGION
