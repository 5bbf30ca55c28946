# As `tailrace init` drafts it from 1,000 records of uplinks.py, without the comments.
name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}", format: "${FORMAT:-json}"}
steps:
  - name: allow only these fields
    field_remover:
      keep:
        values:
          - end_device_ids.device_id
          - end_device_ids.application_ids.application_id
          - end_device_ids.dev_eui
          - correlation_ids
          - received_at
          - uplink_message.f_cnt
          - uplink_message.frm_payload
          - uplink_message.decoded_payload.temperature
          - uplink_message.decoded_payload.humidity
          - uplink_message.decoded_payload.battery
          - uplink_message.decoded_payload.leak
          - uplink_message.rx_metadata.gateway_ids.gateway_id
          - uplink_message.rx_metadata.gateway_ids.eui
          - uplink_message.rx_metadata.time
          - uplink_message.rx_metadata.timestamp
          - uplink_message.rx_metadata.rssi
          - uplink_message.rx_metadata.snr
          - uplink_message.rx_metadata.location.latitude
          - uplink_message.rx_metadata.location.longitude
          - uplink_message.rx_metadata.location.altitude
          - uplink_message.rx_metadata.received_at
          - uplink_message.rx_metadata.channel_index
          - uplink_message.settings.data_rate.lora.bandwidth
          - uplink_message.settings.frequency
          - uplink_message.consumed_airtime
  - name: hash ids and coarsen positions
    field_replacer:
      - {field: end_device_ids.device_id, expression: pseudonym(_value)}
      - {field: end_device_ids.application_ids.application_id, expression: pseudonym(_value)}
      - {field: end_device_ids.dev_eui, expression: pseudonym(_value)}
      - {field: correlation_ids, expression: "transform(_value, x -> pseudonym(x))"}
      - {field: uplink_message.frm_payload, expression: pseudonym(_value)}
      - {field: uplink_message.rx_metadata.gateway_ids.gateway_id, expression: pseudonym(_value)}
      - {field: uplink_message.rx_metadata.gateway_ids.eui, expression: pseudonym(_value)}
      - {field: uplink_message.rx_metadata.location.latitude, expression: "bucket(_value, 0.1)"}
      - {field: uplink_message.rx_metadata.location.longitude, expression: "bucket(_value, 0.1)"}
key: {expression: pseudonym(_kafka.key)}
headers: drop
outputs:
  - topic: ${TARGET:-clean}
