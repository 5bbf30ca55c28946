# yaml-language-server: $schema=pipeline.schema.json
# Masks Avro payments. The output's schema follows from the steps: see it with `preview --schemas`.
name: payment-masking
input:
  topic: payments
  format: avro
  schema: payment.avsc  # For preview, test and explain. The worker asks the registry.

steps:
  - field_adder: {field: card_ending, expression: "right(card_number, 4)"}
  - field_remover:
      remove: {names: [card_number, payer.email]}
  - field_replacer: {field: made_at, expression: "date_trunc('hour', made_at)"}

key: drop
headers: drop

outputs:
  - topic: payments.masked
