# As `tailrace init` drafts it from 1,000 records of payments.py, without the comments.
name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}", format: "${FORMAT:-json}"}
steps:
  - name: allow only these fields
    field_remover:
      keep:
        values:
          - id
          - created
          - mode
          - amount
          - currency
          - result
          - card.brand
          - payer.account
          - merchant.id
          - merchant.mcc
          - risk.score
          - three_ds.version
          - three_ds.challenged
  - name: hash ids and coarsen positions
    field_replacer:
      - {field: id, expression: pseudonym(_value)}
      - {field: payer.account, expression: pseudonym(_value)}
      - {field: merchant.id, expression: pseudonym(_value)}
      - {field: merchant.mcc, expression: pseudonym(_value)}
key: {expression: pseudonym(_kafka.key)}
headers: drop
outputs:
  - topic: ${TARGET:-clean}
