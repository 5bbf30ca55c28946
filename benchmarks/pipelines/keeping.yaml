# On `payments`. Kafka Connect's stock transforms can do as much.
name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}"}
steps:
  - field_remover:
      keep: {names: [id, created, amount, currency, result, merchant, risk]}
key: keep
headers: keep
outputs:
  - topic: ${TARGET:-clean}
