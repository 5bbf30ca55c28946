name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}", format: "${FORMAT:-json}"}
steps:
  - filter: channel != 'bot'
  - field_remover:
      remove: {names: [context.traits, context.userAgent], contains: [email]}
  - field_replacer:
      - field: userId
        expression: pseudonym(userId)
      - field: context.ip
        expression: concat(substring_index(_value, '.', 3), '.0')
key: keep
headers: keep
outputs:
  - topic: ${TARGET:-clean}
