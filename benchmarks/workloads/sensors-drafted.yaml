# As `tailrace init` drafts it from 1,000 records of sensors.py, without the comments.
name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}", format: "${FORMAT:-json}"}
steps:
  - name: allow only these fields
    field_remover:
      keep:
        values:
          - timestamp
          - sensorId
          - mass_flow
          - temperature
          - pressure
          - status
          - unit
          - debug_seq
          - site.id
          - site.lat
          - site.lon
  - name: hash ids and coarsen positions
    field_replacer:
      - {field: sensorId, expression: pseudonym(_value)}
      - {field: site.id, expression: pseudonym(_value)}
      - {field: site.lat, expression: "bucket(_value, 0.1)"}
      - {field: site.lon, expression: "bucket(_value, 0.1)"}
key: {expression: pseudonym(_kafka.key)}
headers: drop
outputs:
  - topic: ${TARGET:-clean}
