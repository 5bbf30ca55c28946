# yaml-language-server: $schema=pipeline.schema.json
# Publishes sensor readings without anything that points to a person or a device.
name: sensor-anonymization
input:
  topic: sensors.raw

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
      - {field: pressure, expression: "round(pressure * 100)"}  # hPa to Pa
      - {field: unit, expression: upper(unit)}

  - name: coarsen position and time
    field_replacer:
      - {field: site.lat, expression: "bucket(_value, 0.1)"}  # about 11 km
      - {field: site.lon, expression: "bucket(_value, 0.1)"}
      - {field: timestamp, expression: "bucket(_value, 60000)"}  # whole minutes

  - name: hide the sensor's id
    field_mapper: {fields: [sensorId], into: sensor, hash: keyed}

# The key is the sensor's id too, and headers could hold anything.
key: {expression: pseudonym(_kafka.key)}
headers: drop
# Kafka's own timestamp would give the exact time away.
timestamp: {expression: "bucket(unix_millis(_kafka.timestamp), 60000)"}

outputs:
  - topic: sensors.public
  - topic: sensors.alerts
    when: pressure > 105000
    steps:
      - field_remover:
          keep: {names: [timestamp, sensor, pressure]}
