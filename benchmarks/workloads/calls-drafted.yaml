# As `tailrace init` drafts it from 1,000 records of calls.py, without the comments.
name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}", format: "${FORMAT:-json}"}
steps:
  - name: allow only these fields
    field_remover:
      keep:
        values:
          - RECORD_ID
          - RECORD_TYPE
          - SUBSCRIBER_ID
          - IMSI
          - IMEI
          - START_TIME
          - DURATION
          - CELL_ID
          - CELL_LAT
          - CELL_LON
          - ROAMING
          - BYTES_UP
          - BYTES_DOWN
          - CHARGE
          - FORWARDED
          - HANDOVERS
  - name: hash ids and coarsen positions
    field_replacer:
      - {field: RECORD_ID, expression: pseudonym(_value)}
      - {field: SUBSCRIBER_ID, expression: pseudonym(_value)}
      - {field: IMSI, expression: pseudonym(_value)}
      - {field: IMEI, expression: pseudonym(_value)}
      - {field: CELL_ID, expression: pseudonym(_value)}
      - {field: CELL_LAT, expression: "bucket(_value, 0.1)"}
      - {field: CELL_LON, expression: "bucket(_value, 0.1)"}
key: {expression: pseudonym(_kafka.key)}
headers: drop
outputs:
  - topic: ${TARGET:-clean}
