# The fields of encrypting.yaml, hashed.
name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}"}
steps:
  - field_mapper: {fields: [name], into: name, hash: keyed}
  - field_mapper: {fields: [email], into: email, hash: keyed}
key: keep
headers: keep
outputs:
  - topic: ${TARGET:-clean}
