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

  - name: normalize and blur
    field_replacer:
      - {field: pressure, expression: "round(pressure * 100)"}  # hPa to Pa
      - {field: unit, expression: upper(unit)}
      - {field: site.lat, expression: "round(_value, 1)"}
      - {field: site.lon, expression: "round(_value, 1)"}

  - name: hide the sensor's id
    field_mapper: {fields: [sensorId], into: sensor, hash: keyed}

# The key is the sensor's id too, and headers could hold anything.
key: {expression: pseudonym(_kafka.key)}
headers: drop

outputs:
  - topic: sensors.public
  - topic: sensors.alerts
    when: pressure > 105000
    steps:
      - field_remover:
          keep: {names: [timestamp, sensor, pressure]}
