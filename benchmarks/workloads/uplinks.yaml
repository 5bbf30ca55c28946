name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}", format: "${FORMAT:-json}"}
steps:
  - delete_record: {field: end_device_ids.application_ids.application_id, value: lab}
  - field_remover:
      remove:
        names:
          - correlation_ids
          - end_device_ids.dev_addr
          - uplink_message.frm_payload
          - uplink_message.rx_metadata.gateway_ids
        suffixes: [_token]
  - field_replacer:
      - field: uplink_message.rx_metadata.location.latitude
        expression: round(_value, 2)
      - field: uplink_message.rx_metadata.location.longitude
        expression: round(_value, 2)
  - field_mapper:
      fields: [end_device_ids.device_id, end_device_ids.dev_eui]
      into: device
      hash: keyed
key: keep
headers: keep
outputs:
  - topic: ${TARGET:-clean}
