# As `tailrace init` drafts it from 1,000 records of rides.py, without the comments.
name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}", format: "${FORMAT:-json}"}
steps:
  - name: allow only these fields
    field_remover:
      keep:
        values:
          - rideId
          - endedAt
          - rider.riderId
          - rider.plan
          - vehicle.vehicleId
          - vehicle.battery
          - route.seconds
          - route.latitude
          - route.longitude
          - route.speed
          - fare.cents
          - fare.currency
          - parkedWell
  - name: hash ids and coarsen positions
    field_replacer:
      - {field: rideId, expression: pseudonym(_value)}
      - {field: rider.riderId, expression: pseudonym(_value)}
      - {field: vehicle.vehicleId, expression: pseudonym(_value)}
      - {field: route.latitude, expression: "bucket(_value, 0.1)"}
      - {field: route.longitude, expression: "bucket(_value, 0.1)"}
key: {expression: pseudonym(_kafka.key)}
headers: drop
outputs:
  - topic: ${TARGET:-clean}
