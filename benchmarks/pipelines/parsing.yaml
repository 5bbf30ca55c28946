name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}", format: text}
steps:
  - field_adder:
      field: line
      expression: >-
        regexp_groups(value, '^(?<ip>[^ ]+) [^ ]+ (?<user>[^ ]+) \\[(?<time>[^\\]]+)\\]
        "(?<method>[A-Z]+) (?<path>[^ ]+) [^"]*" (?<status>[0-9]+) (?<bytes>[0-9]+)
        "(?<referrer>[^"]*)" "(?<agent>[^"]*)"')
  - merge: {field: line}
  - field_remover: {remove: {names: [value]}}
key: keep
headers: keep
outputs:
  - {topic: "${TARGET:-clean}", format: json}
