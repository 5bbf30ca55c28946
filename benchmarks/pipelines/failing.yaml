# Gives every record a dead letter, for letters.yaml to replay.
name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}"}
steps:
  - field_adder: {field: number, expression: cast(unit AS int)}
key: keep
headers: keep
outputs:
  - topic: ${TARGET:-clean}
dead_letter: {topic: "${TARGET:-clean}-2"}
