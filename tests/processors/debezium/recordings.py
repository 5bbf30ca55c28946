"""What a real connector wrote for the scripts in tools/debezium."""

import json
from pathlib import Path

import msgspec
import pytest

every_recording = pytest.mark.parametrize("format", ["json", "connect-json"])


def recorded(format, script="shop"):
    """Each message's topic, key and value."""
    for line in (Path(__file__).parent / script / f"{format}.jsonl").read_bytes().splitlines():
        parts = {
            name: bytes(raw) for name, raw in msgspec.json.decode(line, type=dict[str, msgspec.Raw]).items()
        }
        key, value = (None if parts[name] == b"null" else parts[name] for name in ("key", "value"))
        yield json.loads(parts["topic"]), key, value


def changes(format, table):
    """The values and the keys of one table's messages in the script `edges`, up to the truncate."""
    messages = [
        (value, key) for topic, key, value in recorded(format, "edges") if topic == f"db.edge.{table}" and key
    ]
    return [*map(list, zip(*messages, strict=True))]


def payload(data):
    value = data and json.loads(data)
    return value["payload"] if value and "schema" in value else value
