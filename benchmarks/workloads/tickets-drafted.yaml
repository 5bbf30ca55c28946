# As `tailrace init` drafts it from 1,000 records of tickets.py, without the comments.
name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}", format: "${FORMAT:-json}"}
steps:
  - name: allow only these fields
    field_remover:
      keep:
        values:
          - id
          - status
          - priority
          - opened_at
          - requester.id
          - requester.locale
          - comments.at
          - comments.public
          - comments.client.channel
  - name: hash ids and coarsen positions
    field_replacer:
      - {field: id, expression: pseudonym(_value)}
      - {field: requester.id, expression: pseudonym(_value)}
key: {expression: pseudonym(_kafka.key)}
headers: drop
outputs:
  - topic: ${TARGET:-clean}
