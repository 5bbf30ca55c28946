# pipelines/sensor-anonymization.yaml, on the benchmarks' topics.
name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}", format: "${FORMAT:-json}"}
steps:
  - name: drop retired sensors
    delete_record: {field: status, value: decommissioned}
  - name: drop personal fields
    field_remover:
      remove:
        names: [operator_name, operator_email, site.zip_code]
        prefixes: [debug_]
  - name: normalize
    field_replacer:
      - {field: pressure, expression: "round(pressure * 100)"}
      - {field: unit, expression: upper(unit)}
  - name: coarsen position and time
    field_replacer:
      - {field: site.lat, expression: "bucket(_value, 0.1)"}
      - {field: site.lon, expression: "bucket(_value, 0.1)"}
      - {field: timestamp, expression: "bucket(_value, 60000)"}
  - name: hide the sensor's id
    field_mapper: {fields: [sensorId], into: sensor, hash: keyed}
key: {expression: pseudonym(_kafka.key)}
headers: drop
timestamp: {expression: "bucket(unix_millis(_kafka.timestamp), 60000)"}
outputs:
  - topic: ${TARGET:-clean}
  - topic: ${TARGET:-clean}-2
    when: pressure > 105000
    steps:
      - field_remover:
          keep: {names: [timestamp, sensor, pressure]}
