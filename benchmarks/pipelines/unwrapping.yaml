name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}"}
steps:
  - unwrap: debezium
  - field_remover:
      remove: {names: [full_name, ssn]}
  - field_replacer:
      - {field: email, expression: pseudonym(_value)}
      - {field: country, expression: upper(_value)}
key: keep
headers: keep
outputs:
  - topic: ${TARGET:-clean}
