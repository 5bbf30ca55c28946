# As `tailrace init` drafts it from 1,000 records of orders.py, without the comments.
name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}", format: "${FORMAT:-json}"}
steps:
  - name: allow only these fields
    field_remover:
      keep:
        values:
          - order_id
          - placed_at
          - status
          - customer.id
          - shipping.country
          - payment.method
          - lines.sku
          - lines.quantity
          - lines.cents
          - lines.tax_rate
          - total_cents
          - currency
  - name: hash ids and coarsen positions
    field_replacer:
      - {field: order_id, expression: pseudonym(_value)}
      - {field: customer.id, expression: pseudonym(_value)}
key: {expression: pseudonym(_kafka.key)}
headers: drop
outputs:
  - topic: ${TARGET:-clean}
