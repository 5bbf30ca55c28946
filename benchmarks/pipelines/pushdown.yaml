# A last-step filter that passes one record in twenty, behind costly steps.
name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}"}
pushdown: ${PUSHDOWN:-true}
steps:
  - field_adder:
      - {field: operator, expression: "sha2(lower(operator_email), 256)"}
      - {field: domain, expression: "regexp_extract(operator_email, '@(.*)$', 1)"}
      - {field: day, expression: "date_format(timestamp_millis(timestamp), 'yyyy-MM-dd HH:mm')"}
      - {field: label, expression: "concat_ws('/', initcap(site.city), lpad(site.id, 4, '0'), mask(operator_name))"}
      - {field: flow, expression: "format_number(mass_flow * 3600, 1)"}
  - field_remover:
      remove: {names: [operator_name, operator_email], prefixes: [debug_]}
  - filter: status = 'test rig'
key: keep
headers: keep
outputs:
  - topic: ${TARGET:-clean}
