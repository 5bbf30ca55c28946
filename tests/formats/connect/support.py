"""Connect's schemas and messages, and Connect's own JsonConverter to judge them."""

import json
import subprocess
from base64 import b64decode
from datetime import date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pytest

from tests.servers.java import QUICK_START, classpath, has_java

DATA = "org.apache.kafka.connect.data."


def typed(kind, **rest):
    return {"type": kind, "optional": False, **rest} if isinstance(kind, str) else kind | rest


def optional(kind, **rest):
    return typed(kind, optional=True, **rest)


def struct(name=None, /, **fields):
    named = {"name": name} if name else {}
    listed = [typed(each, field=field) for field, each in fields.items()]
    return {"type": "struct", "fields": listed, "optional": False, **named}


def array(items):
    return typed("array", items=typed(items))


def mapping(keys, values):
    return typed("map", keys=typed(keys), values=typed(values))


def decimal(scale, **parameters):
    return typed("bytes", name=DATA + "Decimal", version=1, parameters={"scale": str(scale), **parameters})


DATE = typed("int32", name=DATA + "Date", version=1)
TIME = typed("int32", name=DATA + "Time", version=1)
TIMESTAMP = typed("int64", name=DATA + "Timestamp", version=1)
UNITS = {
    TIMESTAMP["name"]: "milliseconds",
    "io.debezium.time.Timestamp": "milliseconds",
    "io.debezium.time.MicroTimestamp": "microseconds",
}


def message(schema, payload):
    return json.dumps({"schema": schema, "payload": payload}, separators=(",", ":")).encode()


def as_plain_json(schema, payload):
    """A payload with Connect's logical types as a JSON output spells them."""
    if schema is None or payload is None:
        return payload
    if schema["type"] == "struct":
        return {each["field"]: as_plain_json(each, payload[each["field"]]) for each in schema["fields"]}
    if schema["type"] == "array":
        return [as_plain_json(schema["items"], each) for each in payload]
    if schema["type"] == "map":
        return {str(key): as_plain_json(schema["values"], each) for key, each in dict(payload).items()}
    if schema.get("name") == DATA + "Decimal" and isinstance(payload, str):
        return Decimal(int.from_bytes(b64decode(payload), signed=True)).scaleb(
            -int(schema["parameters"]["scale"])
        )
    if schema.get("name") in (DATE["name"], "io.debezium.time.Date"):
        return (date(1970, 1, 1) + timedelta(payload)).isoformat()
    if unit := UNITS.get(schema.get("name")):
        text = (datetime(1970, 1, 1) + timedelta(**{unit: payload})).isoformat(timespec="milliseconds")
        return text + "Z" * (schema["name"] == TIMESTAMP["name"])
    return payload


def through_connect(messages, decimals="BASE64"):
    """Each message as JsonConverter writes it after reading and validating it."""
    if not has_java():
        pytest.skip("Connect's JsonConverter needs Java and Maven")
    jars = classpath("org.apache.kafka:connect-json:4.4.0", "org.slf4j:slf4j-nop:1.7.36")
    command = ["java", *QUICK_START, "-cp", jars, Path(__file__).with_name("Convert.java"), decimals]
    ended = subprocess.run(command, input=b"\n".join(messages), capture_output=True, timeout=200)
    assert ended.returncode == 0, ended.stderr.decode()
    return ended.stdout.splitlines()
