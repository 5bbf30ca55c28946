# yaml-language-server: $schema=pipeline.schema.json
# Adds to each reading what a table knows about its site.
name: site-enrichment
input:
  topic: readings

steps:
  - name: find the site
    lookup:
      file: sites.csv
      by: id
      match: site_id
      into: site
      fields: [city, country, altitude]
      types: {altitude: int}
      missing: fail

outputs:
  - topic: readings.enriched

# Once the table has the missing site, `tailrace replay` sends its readings on.
dead_letter: {topic: readings.failed}
