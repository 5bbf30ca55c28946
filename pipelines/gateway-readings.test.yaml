cases:
  - name: each reading becomes a message
    input:
      key: gw-1
      value:
        gateway: gw-1
        firmware: 2.4.1
        readings:
          - {sensor: t-1, at: "2026-01-01T00:00:00Z", celsius: 20.5}
          - {sensor: t-2, at: "2026-01-01T00:00:05Z", celsius: 19.0}
    outputs:
      - topic: sensors.readings
        key: t-1
        headers: {gateway: gw-1}
        value: {sensor: t-1, at: "2026-01-01T00:00:00Z", celsius: 20.5, gateway: gw-1}
      - topic: sensors.readings
        key: t-2
        value: {sensor: t-2, at: "2026-01-01T00:00:05Z", celsius: 19.0, gateway: gw-1}

  - name: an empty batch gives nothing
    input: {value: {gateway: gw-1, readings: []}}
    outputs: []

  - name: one reading that is no object fails its whole batch
    input:
      value:
        readings: [{sensor: t-1, celsius: 20.5}, 19.0]
    error: NOT_AN_OBJECT
