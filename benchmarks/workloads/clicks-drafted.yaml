# As `tailrace init` drafts it from 1,000 records of clicks.py, without the comments.
name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}", format: "${FORMAT:-json}"}
steps:
  - name: allow only these fields
    field_remover:
      keep:
        values:
          - type
          - event
          - messageId
          - anonymousId
          - userId
          - timestamp
          - channel
          - properties.sku
          - properties.quantity
          - properties.category
          - properties.items.sku
          - properties.items.price
          - properties.variant
          - properties.price
          - context.locale
  - name: hash ids and coarsen positions
    field_replacer:
      - {field: messageId, expression: pseudonym(_value)}
      - {field: anonymousId, expression: pseudonym(_value)}
      - {field: userId, expression: pseudonym(_value)}
key: {expression: pseudonym(_kafka.key)}
headers: drop
outputs:
  - topic: ${TARGET:-clean}
