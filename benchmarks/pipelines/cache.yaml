# Four outputs behind costly shared steps.
name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}"}
cache: ${CACHE:-true}
steps:
  - field_adder:
      - {field: operator, expression: "sha2(lower(operator_email), 256)"}
      - {field: domain, expression: "regexp_extract(operator_email, '@(.*)$', 1)"}
      - {field: day, expression: "date_format(timestamp_millis(timestamp), 'yyyy-MM-dd HH:mm')"}
      - {field: label, expression: "concat_ws('/', initcap(site.city), lpad(site.id, 4, '0'), mask(operator_name))"}
      - {field: flow, expression: "format_number(mass_flow * 3600, 1)"}
  - field_remover:
      remove: {names: [operator_name, operator_email], prefixes: [debug_]}
key: keep
headers: keep
outputs:
  - topic: ${TARGET:-clean}
  - topic: ${TARGET:-clean}-2
  - topic: ${TARGET:-clean}-3
  - topic: ${TARGET:-clean}-4
