# yaml-language-server: $schema=pipeline.schema.json
# Copies every table of a database from Debezium's topics, without personal columns. A deleted row is erased.
name: database-tables
input:
  pattern: 'db\.shop\.(?<table>.+)'
  format: json # Or connect-json, if the connector's JsonConverter writes schemas.

steps:
  - unwrap: debezium

  # Debezium sends a jsonb column as text, in which no rule could reach a field.
  - parse_json: {field: settings}

  - name: personal columns
    field_remover:
      remove: {names: [born, settings.pin], suffixes: [_name], contains: [email, phone]}

  - write_json: {field: settings}

# Debezium's key is the table's primary key. If that is personal, use {expression: pseudonym(_kafka.key)}.
key: keep
headers: {set: {source: _kafka.topic}}
compacted: true

outputs:
  - topic: clean.{table}

dead_letter:
  topic: database-tables.failed
