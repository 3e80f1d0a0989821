# The office takes files only from the plant, whoever else can write to the bucket.
receivers:
  - from: ${env:QUEUE}
    into: inbox
    identity: office
    partner:
      plant: plant.pub
