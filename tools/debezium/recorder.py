"""Runs a connector in Debezium's embedded engine, and keeps its messages."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from tests.servers.java import QUICK_START, classpath


def java(connector: str, version: str, source: str, *arguments: str) -> list[str]:
    """The command that runs a Java file of this folder, with a connector's libraries."""
    artifacts = [f"io.debezium:debezium-{name}:{version}" for name in ("embedded", f"connector-{connector}")]
    libraries = classpath(*artifacts, "org.slf4j:slf4j-simple:1.7.36")
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    return ["java", *QUICK_START, quiet, "-cp", libraries, str(Path(__file__).with_name(source)), *arguments]


def record(
    connector: str,
    version: str,
    settings: dict[str, object],
    schemas: bool,
    change: Callable[[], None],
    last: bytes,
) -> Iterator[bytes]:
    """Calls `change` once the snapshot has ended, and stops after the message that holds `last`."""
    common = {
        "name": "recorder",
        "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
        "topic.prefix": "db",
        "converter.schemas.enable": str(schemas).lower(),
    }
    with tempfile.NamedTemporaryFile("w") as file:
        file.writelines(f"{name}={value}\n" for name, value in (common | settings).items())
        file.flush()
        command = java(connector, version, "Recorder.java", file.name)
        with subprocess.Popen(command, stdout=subprocess.PIPE) as engine:
            try:
                for line in engine.stdout:
                    yield _as_envelope(line, schemas)
                    if b'"snapshot":"last"' in line:
                        change()
                    elif last in line:
                        return
            finally:
                engine.kill()
    raise SystemExit("Debezium ended before the last change.")


def _as_envelope(line: bytes, schemas: bool) -> bytes:
    """Keys and values stay byte for byte. Connect writes headers as plain text, whatever the converter."""
    message = msgspec.json.decode(line, type=dict[str, msgspec.Raw])
    headers = {}
    for name, value in json.loads(bytes(message["headers"])).items():
        plain = value["payload"] if schemas else value
        headers[name] = plain if isinstance(plain, str) else json.dumps(plain, separators=(",", ":"))
    return msgspec.json.encode(message | {"headers": headers}) + b"\n"
