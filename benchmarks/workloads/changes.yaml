name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}", format: "${FORMAT:-json}"}
steps:
  - filter: op != 'r'
  - field_remover:
      remove: {names: [before.full_name, before.ssn, after.full_name, after.ssn]}
  - field_replacer:
      - {field: before.email, expression: pseudonym(_value)}
      - {field: after.email, expression: pseudonym(_value)}
      - {field: after.country, expression: upper(_value)}
key: keep
headers: keep
outputs:
  - topic: ${TARGET:-clean}
