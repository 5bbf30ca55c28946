name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}", format: "${FORMAT:-json}"}
steps:
  - delete_record: {field: action, value: deleted}
  - field_remover:
      remove: {contains: [email], suffixes: [_url]}
  - field_replacer: {field: sender.login, expression: pseudonym(_value)}
key: keep
headers: keep
outputs:
  - topic: ${TARGET:-clean}
