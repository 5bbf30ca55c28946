hash_secret: correct-horse-battery-staple

cases:
  - name: a reading loses all that points to a person or a device
    input:
      key: pump-1
      headers: {operator: op12}
      timestamp: 1586380104915
      value:
        timestamp: 1586380104915
        sensorId: pump-1
        pressure: 1013.25
        unit: kg/s
        operator_name: Operator 12
        site: {city: Lyon, zip_code: "69001", lat: 45.764, debug_rssi: -70}
    outputs:
      - topic: sensors.public
        key: 6c882d69d6035c2aa57be7b91f3e7d73
        headers: {}
        timestamp: 1586380080000
        value:
          timestamp: 1586380080000
          sensor: 6c882d69d6035c2aa57be7b91f3e7d73
          pressure: 101325.0
          unit: KG/S
          site: {city: Lyon, lat: 45.7}

  - name: high pressure also raises an alert
    input:
      value: {pressure: 1072.5, unit: kg/s}
    outputs:
      - {topic: sensors.public, value: {pressure: 107250.0, unit: KG/S}}
      - {topic: sensors.alerts, value: {pressure: 107250.0}}

  - name: a retired sensor is deleted
    input:
      value: {sensorId: pump-2, status: decommissioned}
    outputs: []

  - name: a pressure that is no number fails the record
    input:
      value: {pressure: high}
    error: CAST_INVALID_INPUT
