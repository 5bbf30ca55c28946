name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}", format: "${FORMAT:-json}"}
steps:
  - filter: level != 'DEBUG'
  - field_remover:
      remove: {names: [http.headers.authorization, http.headers.cookie, kubernetes.annotations]}
  - field_replacer:
      - field: user.id
        expression: pseudonym(_value)
      - field: http.url
        expression: substring_index(_value, '?', 1)
key: keep
headers: keep
outputs:
  - topic: ${TARGET:-clean}
