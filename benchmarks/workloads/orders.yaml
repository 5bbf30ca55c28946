name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}", format: "${FORMAT:-json}"}
steps:
  - filter: status != 'test'
  - field_remover:
      remove: {names: [customer.name, customer.email, shipping.street, lines.gift_note], prefixes: [card_]}
  - field_replacer:
      - field: customer.id
        expression: pseudonym(_value)
      - field: shipping.postcode
        expression: substring(_value, 1, 2)
  - field_adder: {field: is_large, expression: total_cents > 50000}
key: keep
headers: keep
outputs:
  - topic: ${TARGET:-clean}
