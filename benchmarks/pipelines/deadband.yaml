name: ${GROUP:-benchmark}
input:
  topic: ${SOURCE:-raw}
steps:
  - previous:
      by: _kafka.key
      fields: [temperature]
      into: before
      within: 1d
      only_if: abs(temperature - before.temperature) > 0.5
      remember: passed
outputs:
  - topic: ${TARGET:-clean}
