# yaml-language-server: $schema=pipeline.schema.json
# Turns a gateway's batches into single readings, each under its sensor's key.
name: gateway-readings
input:
  topic: gateway.batches

steps:
  - explode: {field: readings, into: reading}

  # The batch's own fields go with the next step, so this copies the one that is wanted.
  - field_renamer: {gateway: reading.gateway}

  - unwrap: {field: reading}

key: {expression: sensor}
headers: {keep: [traceparent], set: {gateway: gateway}}
tombstones: none

outputs:
  - topic: sensors.readings

dead_letter:
  topic: gateway-readings.failed
