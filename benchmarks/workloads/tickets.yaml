name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}", format: "${FORMAT:-json}"}
steps:
  - filter: status != 'spam'
  - field_remover:
      remove: {names: [requester.name, comments.client.ip], suffixes: [_phone]}
  - field_replacer:
      - field: requester.id
        expression: pseudonym(_value)
      - field: opened_at
        expression: date_trunc('hour', _value)
key: keep
headers: keep
outputs:
  - topic: ${TARGET:-clean}
