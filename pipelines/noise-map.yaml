# yaml-language-server: $schema=pipeline.schema.json
# Publishes five-minute averages for each map cell, and only where at least five sensors took part.
name: noise-map
input:
  topic: noise.readings

steps:
  - name: take out repeats
    dedupe: {by: [sensor_id, measured_at], within: 10m}

  - name: average each cell
    aggregate:
      by: {cell: "geohash(lat, lon, 5)"}  # about 5 km wide
      every: 5m
      time: measured_at
      grace: 1m
      late: drop
      fields: {readings: count(*), decibels: "round(avg(decibels), 1)"}
      at_least: {count: 5, distinct: sensor_id}

key: {expression: cell}
headers: drop
outputs:
  - topic: noise.map
