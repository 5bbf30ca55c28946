name: ${GROUP:-benchmark}
input:
  topic: ${SOURCE:-raw}
steps:
  - dedupe: {by: [_kafka.key, message_id], within: 2m}
  - previous: {by: _kafka.key, fields: [temperature], into: before, within: 2m}
  - aggregate:
      by: {sensor: _kafka.key}
      every: 1m
      grace: 10s
      late: drop
      fields: {readings: count(*), change: avg(temperature - before.temperature)}
  - field_mapper: {fields: [sensor], into: sensor, hash: keyed}
key: {expression: sensor}
headers: drop
outputs:
  - topic: ${TARGET:-clean}
