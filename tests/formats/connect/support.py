"""Connect's schemas and messages, and Connect's own JsonConverter to judge them."""

import json
import subprocess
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


def message(schema, payload):
    return json.dumps({"schema": schema, "payload": payload}, separators=(",", ":")).encode()


def through_connect(messages, decimals="BASE64"):
    """Each message as JsonConverter writes it after reading and validating it."""
    if not has_java():
        pytest.skip("Connect's JsonConverter needs Java and Maven")
    jars = classpath("org.apache.kafka:connect-json:4.4.0", "org.slf4j:slf4j-nop:1.7.36")
    command = ["java", *QUICK_START, "-cp", jars, Path(__file__).with_name("Convert.java"), decimals]
    ended = subprocess.run(command, input=b"\n".join(messages), capture_output=True, timeout=200)
    assert ended.returncode == 0, ended.stderr.decode()
    return ended.stdout.splitlines()
