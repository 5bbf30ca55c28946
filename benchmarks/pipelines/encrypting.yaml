# Two fields under a key for each customer.
name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}"}
steps:
  - field_encryptor: {fields: [name, email], subject: id, keys: "${KEYS:-keys}"}
key: keep
headers: keep
outputs:
  - topic: ${TARGET:-clean}
