"""Lines of text are parsed, partly hidden and routed, all in one worker."""

import struct

from tests.servers.client import unique

PIPELINE = """
name: PREFIX
input: {topic: PREFIX-logs, format: text, key_format: long}
steps:
  - field_adder: {field: line, expression: "regexp_groups(value, '(?<ip>[^ ]+) (?<action>[A-Z]+)')"}
  - merge: {field: line}
  - when: action = 'REJECT'
    field_replacer: {field: ip, expression: ip_prefix(_value)}
  - field_remover: {remove: {names: [value]}}
key: keep
headers: {keep: all, set: {action: action}}
outputs:
  - topic: {expression: "concat('PREFIX.', lower(action))", matches: 'PREFIX\\.[a-z]+'}
    format: json
"""


def test_each_line_reaches_the_topic_of_its_action(kafka, workers):
    prefix, key = unique("flows"), struct.pack(">q", 7)
    (pipeline := workers.folder / "flows.yaml").write_text(PIPELINE.replace("PREFIX", prefix))
    kafka.create(f"{prefix}-logs")
    lines = ["10.1.2.3 ACCEPT", "10.1.2.4 REJECT", None]
    kafka.write(
        f"{prefix}-logs", [{"key": key, "value": line, "headers": {"from": "eth0"}} for line in lines]
    )
    workers.catch_up(pipeline, "--create-topics")
    assert kafka.records(f"{prefix}.accept") == [{"ip": "10.1.2.3", "action": "ACCEPT"}]
    assert kafka.records(f"{prefix}.reject") == [{"ip": "10.1.2.0", "action": "REJECT"}]
    [message] = kafka.read(f"{prefix}.reject")
    assert (message.key(), message.headers()) == (key, [("from", b"eth0"), ("action", b"REJECT")])
    assert "the topic" in workers.start("explain", pipeline).exits(0).stdout
