name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}", format: "${FORMAT:-json}"}
steps:
  - delete_record: {field: owner, values_from: {topic: "${REQUESTS:-erasures}"}}
  - delete_record: {field: status, value: test, exact_match: false}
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
