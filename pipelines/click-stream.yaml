# yaml-language-server: $schema=pipeline.schema.json
# Adds a customer's plan, a country and a browser to each click, and then hides who clicked.
name: click-stream
input:
  topic: clicks

steps:
  # With the customers in PostgreSQL, write `connection: crm` and `table: customers` in place of `file`.
  - name: find the customer
    lookup:
      file: customers.csv
      by: id
      match: user_id
      into: customer
      fields: [plan]

  # With a MaxMind database, write `file: GeoLite2-Country.mmdb` and `fields: [country.iso_code]`,
  # and leave out `by` and `match_as`.
  - name: find the country
    lookup:
      file: networks.csv
      by: cidr
      match_as: network
      match: ip
      into: geo
      fields: [country]

  - name: name the browser
    field_adder:
      field: browser
      expression: parse_user_agent(user_agent).browser

  - name: hide who clicked
    field_replacer:
      field: user_id
      expression: pseudonym(user_id)

  - name: keep only what was reviewed
    field_remover:
      keep:
        names: [user_id, page, customer, geo, browser]

key: {expression: user_id}
headers: drop
tombstones: none

outputs:
  - topic: clicks.enriched

dead_letter: {topic: clicks.failed}
