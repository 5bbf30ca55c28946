"""Steps with state above an output with a computed topic."""

import json
import struct
import time

from tests.servers.client import unique


def test_a_windows_results_are_routed_and_no_record_reaches_the_states_topic(kafka, workers):
    name, source, letters = unique("counts"), kafka.topic(), kafka.topic()
    start = (int(time.time()) // 60 - 20) * 60_000
    times = [("a", 1), ("a", 2), ("b", 3), ("state", 4), ("later", 600)]
    kafka.write(source, [{"value": kind, "timestamp": start + 1000 * second} for kind, second in times])
    aggregate = {"by": {"kind": "concat(value)"}, "every": "1m", "late": "drop", "fields": {"n": "count(*)"}}
    pipeline = workers.pipeline(
        {"topic": source, "format": "text"},
        {"topic": {"expression": f"concat('{name}.', kind)", "matches": rf"{name}\..+"}},
        name=name,
        steps=[{"aggregate": aggregate}],
        format="text",
        root="n",
        key={"expression": "n * 10", "format": "long"},
        headers="drop",
        tombstones="none",
        dead_letter={"topic": letters},
    )
    workers.catch_up(pipeline, "--create-topics")
    for kind, count in (("a", 2), ("b", 1)):
        [message] = kafka.read(f"{name}.{kind}")
        assert (message.key(), json.loads(message.value())) == (struct.pack(">q", 10 * count), count)
    assert [letter["error"] for letter in kafka.records(letters)] == ["INVALID_TOPIC"]
