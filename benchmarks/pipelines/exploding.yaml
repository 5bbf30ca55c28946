name: ${GROUP:-benchmark}
input: {topic: "${SOURCE:-raw}"}
steps:
  - field_remover:
      remove: {names: [correlation_ids, end_device_ids.dev_addr, uplink_message.frm_payload]}
  - explode: {field: uplink_message.rx_metadata, into: reception}
  - field_remover:
      remove: {names: [reception.uplink_token]}
key: keep
headers: keep
outputs:
  - topic: ${TARGET:-clean}
