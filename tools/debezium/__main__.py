"""`python -m tools.debezium [SCRIPT...]` runs Debezium on PostgreSQL, and records what it writes.

It needs Java, Maven and PostgreSQL's programs, and rewrites tests/processors/debezium/SCRIPT/*.jsonl. Each
line is a message: its topic, key, value and headers.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec
import psycopg

from tests.servers.client import eventually
from tests.servers.databases import PASSWORD, postgres
from tests.servers.java import QUICK_START, classpath
from tools.debezium.scripts import SCRIPTS, Script

VERSION = "3.7.1.Final"
ARTIFACTS = (
    f"io.debezium:debezium-embedded:{VERSION}",
    f"io.debezium:debezium-connector-postgres:{VERSION}",
    "org.slf4j:slf4j-simple:1.7.36",
)
FIXTURES = Path(__file__).parents[2] / "tests" / "processors" / "debezium"


def settings(port: int, database: str, schemas: bool) -> dict[str, object]:
    return {
        "name": "recorder",
        "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
        "offset.storage": "org.apache.kafka.connect.storage.MemoryOffsetBackingStore",
        "database.hostname": "127.0.0.1",
        "database.port": port,
        "database.user": "test",
        "database.password": PASSWORD,
        "database.dbname": database,
        "plugin.name": "pgoutput",
        "slot.name": database,
        "topic.prefix": "db",
        "heartbeat.interval.ms": 60_000,
        "provide.transaction.metadata": "true",
        "skipped.operations": "none",
        "converter.schemas.enable": str(schemas).lower(),
    }


def messages(server, script: Script, database: str, schemas: bool) -> Iterator[bytes]:
    """From the snapshot to the truncate."""
    server.client.execute(f"CREATE DATABASE {database}")
    url = server.url.removesuffix("postgres") + database
    with psycopg.connect(url, autocommit=True) as client, tempfile.NamedTemporaryFile("w") as file:
        client.execute(script.tables)
        file.writelines(
            f"{name}={value}\n" for name, value in settings(server.port, database, schemas).items()
        )
        file.flush()
        java = [
            "java",
            *QUICK_START,
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-cp",
            classpath(*ARTIFACTS),
        ]
        command = [*java, Path(__file__).with_name("Recorder.java"), file.name]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as engine:
            try:
                for line in engine.stdout:
                    yield as_envelope(line, schemas)
                    if b'"snapshot":"last"' in line:
                        for change in script.changes:
                            client.execute(change)
                    elif b'"op":"t"' in line:
                        return
            finally:
                engine.kill()
    raise SystemExit("Debezium ended before the last change.")


def as_envelope(line: bytes, schemas: bool) -> bytes:
    """Keys and values stay byte for byte. Connect writes headers as plain text, whatever the converter."""
    message = msgspec.json.decode(line, type=dict[str, msgspec.Raw])
    headers = {}
    for name, value in json.loads(bytes(message["headers"])).items():
        plain = value["payload"] if schemas else value
        headers[name] = plain if isinstance(plain, str) else json.dumps(plain, separators=(",", ":"))
    return msgspec.json.encode(message | {"headers": headers}) + b"\n"


def main() -> None:
    with postgres() as server:
        server.client.execute("ALTER SYSTEM SET wal_level = logical")
        server.stop()
        server.start()
        with eventually(lambda: _connection(server.url)) as server.client:
            for name in sys.argv[1:] or SCRIPTS:
                (FIXTURES / name).mkdir(exist_ok=True)
                for format, schemas in ("json", False), ("connect-json", True):
                    recorded = list(messages(server, SCRIPTS[name], f"{name}_{int(schemas)}", schemas))
                    (FIXTURES / name / f"{format}.jsonl").write_bytes(b"".join(recorded))
                    print(f"{name}, {format}: {len(recorded)} messages")


def _connection(url: str) -> psycopg.Connection | None:
    try:
        return psycopg.connect(url, autocommit=True)
    except psycopg.OperationalError:
        return None


main()
