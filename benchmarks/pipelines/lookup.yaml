# The job, with a lookup that finds a row for every record.
name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}"}
steps:
  - delete_record: {field: status, value: test, exact_match: false}
  - lookup: {file: "${TABLE}", by: id, match: meter, into: place, fields: [line, hall, altitude]}
  - field_remover:
      remove: {names: [operator_name, operator_email, site.zip_code], prefixes: [debug_]}
  - field_replacer:
      - {field: pressure, expression: pressure * 100}
      - {field: unit, expression: upper(unit)}
  - field_mapper: {fields: [mass_flow, temperature], into: combined, hash: md5}
key: keep
headers: keep
outputs:
  - topic: ${TARGET:-clean}
