name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}", format: "${FORMAT:-json}"}
steps:
  - delete_record: {field: mode, value: sandbox}
  - field_remover:
      remove: {names: [card.holder, card.expiry]}
  - field_replacer:
      - field: card.number
        expression: concat('****', right(_value, 4))
      - field: payer.account
        expression: pseudonym(_value)
      - field: payer.email
        expression: split(_value, '@')[1]
  - field_renamer: {payer.email: payer.domain}
key: keep
headers: keep
outputs:
  - topic: ${TARGET:-clean}
