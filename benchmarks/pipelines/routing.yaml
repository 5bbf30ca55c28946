name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}"}
steps:
  - field_adder: {field: shelf, expression: "int(substring(context.page.path, 4)) % 20 + 1"}
outputs:
  - topic:
      expression: "if(shelf = 1, '${TARGET:-clean}', concat('${TARGET:-clean}-', shelf))"
      matches: "${TARGET:-clean}(-[0-9]+)?"
