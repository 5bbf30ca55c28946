# yaml-language-server: $schema=pipeline.schema.json
# Keeps a compacted directory of customers, from which those who ask are erased.
name: customer-directory
input:
  topic: customers

steps:
  # Add an id here, roll the change out, and run `tailrace purge` once.
  - name: asked to be forgotten
    delete_record: {field: id, value: [c-1042]}

  - field_remover:
      remove: {names: [email]}

  - field_mapper: {fields: [id], into: customer, hash: keyed}

key: {expression: pseudonym(_kafka.key)}
headers: drop

outputs:
  - topic: customers.directory
    compacted: true
