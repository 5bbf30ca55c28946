hash_secret: correct-horse-battery-staple

cases:
  - name: five sensors in a cell give one average, and a repeat does not count
    inputs:
      - value: {sensor_id: s1, measured_at: "2026-01-01T10:01:00Z", lat: 45.764, lon: 4.836, decibels: 41}
      - value: {sensor_id: s2, measured_at: "2026-01-01T10:01:00Z", lat: 45.764, lon: 4.836, decibels: 42}
      - value: {sensor_id: s3, measured_at: "2026-01-01T10:01:00Z", lat: 45.764, lon: 4.836, decibels: 43}
      - value: {sensor_id: s4, measured_at: "2026-01-01T10:01:00Z", lat: 45.764, lon: 4.836, decibels: 44}
      - value: {sensor_id: s5, measured_at: "2026-01-01T10:01:00Z", lat: 45.764, lon: 4.836, decibels: 45}
      - value: {sensor_id: s5, measured_at: "2026-01-01T10:01:00Z", lat: 45.764, lon: 4.836, decibels: 45}
    outputs:
      - topic: noise.map
        key: u05kq
        value:
          cell: u05kq
          window_start: "2026-01-01T10:00:00.000Z"
          window_end: "2026-01-01T10:05:00.000Z"
          readings: 5
          decibels: 43.0

  - name: four sensors give nothing, however many readings they send
    inputs:
      - value: {sensor_id: s1, measured_at: "2026-01-01T10:01:00Z", lat: 45.764, lon: 4.836, decibels: 41}
      - value: {sensor_id: s2, measured_at: "2026-01-01T10:01:00Z", lat: 45.764, lon: 4.836, decibels: 42}
      - value: {sensor_id: s3, measured_at: "2026-01-01T10:01:00Z", lat: 45.764, lon: 4.836, decibels: 43}
      - value: {sensor_id: s4, measured_at: "2026-01-01T10:01:00Z", lat: 45.764, lon: 4.836, decibels: 44}
      - value: {sensor_id: s4, measured_at: "2026-01-01T10:02:00Z", lat: 45.764, lon: 4.836, decibels: 50}
    outputs: []
