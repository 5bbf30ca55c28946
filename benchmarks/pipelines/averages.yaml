name: ${GROUP:-benchmark}
input:
  topic: ${SOURCE:-raw}
steps:
  - aggregate:
      by: {sensor: _kafka.key}
      every: 1m
      grace: 10s
      late: drop
      fields: {readings: count(*), temperature: avg(temperature)}
key: {expression: sensor}
outputs:
  - topic: ${TARGET:-clean}
