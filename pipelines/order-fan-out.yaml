# yaml-language-server: $schema=pipeline.schema.json
# Routes each order to its region, and gives analytics a copy without the customer.
name: order-fan-out
input:
  topic: orders

steps:
  - name: skip test orders
    filter: NOT coalesce(is_test, false)

  - name: tidy up
    field_renamer: {customer.countryCode: country}

  - field_adder:
      - {field: size, expression: "CASE WHEN total >= 1000 THEN 'large' ELSE 'regular' END"}

outputs:
  - topic: orders.europe
    when: country IN ('DE', 'FR', 'NO', 'SE')

  - topic: orders.americas
    when: country IN ('BR', 'CA', 'US')

  - topic: orders.elsewhere
    when: otherwise

  - topic: orders.analytics
    steps:
      - field_remover:
          keep: {names: [country, size, total, lines.sku]}
    key: drop
    headers: drop
