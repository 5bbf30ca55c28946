name: ${GROUP:-benchmark}
input:
  topic: ${SOURCE:-raw}
steps:
  - dedupe: {by: [_kafka.key, message_id], within: 10m}
outputs:
  - topic: ${TARGET:-clean}
