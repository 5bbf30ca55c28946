# On `sensors`. Kafka Connect's stock transforms can do as much.
name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}"}
steps:
  - field_remover:
      remove: {names: [operator_email, debug_seq]}
  - field_renamer: {sensorId: sensor_id}
  - field_replacer: {field: operator_name, expression: "'****'"}
key: keep
headers: keep
outputs:
  - topic: ${TARGET:-clean}
