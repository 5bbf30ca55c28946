# Steps that remember names, types and shapes.
name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}"}
steps:
  - field_remover:
      remove: {prefixes: [debug_]}
  - field_adder: {field: text, expression: to_json(array(value))}
key: keep
headers: keep
outputs:
  - topic: ${TARGET:-clean}
