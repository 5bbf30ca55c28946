name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}"}
steps:
  - flatten: {separator: _}
outputs:
  - topic: ${TARGET:-clean}
