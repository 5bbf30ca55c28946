"""`python -m tools.debezium` runs Debezium on PostgreSQL, and rewrites tests/processors/debezium/*.jsonl.

It needs Java, Maven and PostgreSQL's programs. Each line is a message: its topic, key, value and headers.
"""

import json
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec
import psycopg

from tests.servers.client import eventually
from tests.servers.databases import PASSWORD, postgres
from tests.servers.java import QUICK_START, classpath

VERSION = "3.7.1.Final"
ARTIFACTS = (
    f"io.debezium:debezium-embedded:{VERSION}",
    f"io.debezium:debezium-connector-postgres:{VERSION}",
    "org.slf4j:slf4j-simple:1.7.36",
)
FIXTURES = Path(__file__).parents[2] / "tests" / "processors" / "debezium"

# `customers` logs whole rows. `orders` logs only the primary key of a deleted row, as tables do by default.
TABLES = """
CREATE SCHEMA shop;
CREATE TABLE shop.customers (
    id int PRIMARY KEY, full_name text NOT NULL, email text NOT NULL, country text, born date, settings jsonb
);
ALTER TABLE shop.customers REPLICA IDENTITY FULL;
CREATE TABLE shop.orders (
    id bigint PRIMARY KEY, customer_id int NOT NULL, reference text NOT NULL, contact_email text,
    total numeric(10, 2) NOT NULL, placed_at timestamp NOT NULL
);
INSERT INTO shop.customers VALUES
    (1, 'Customer One', 'c1@example.org', 'NO', '1990-04-01', '{"theme": "dark", "pin": "1111"}'),
    (2, 'Customer Two', 'c2@example.org', NULL, NULL, NULL);
INSERT INTO shop.orders VALUES (100, 1, 'A-100', 'c1@example.org', 19.90, '2026-01-05 10:00');
"""
CHANGES = [
    "INSERT INTO shop.customers VALUES (3, 'Customer Three', 'c3@example.org', 'FR', '1985-12-24', NULL)",
    "INSERT INTO shop.orders VALUES (101, 3, 'A-101', 'c3@example.org', 250.00, '2026-01-06 12:30')",
    "UPDATE shop.customers SET country = 'SE' WHERE id = 1",
    "UPDATE shop.customers SET id = 20 WHERE id = 2",
    "DELETE FROM shop.customers WHERE id = 3",
    "DELETE FROM shop.orders WHERE id = 101",
    "SELECT pg_logical_emit_message(true, 'audit', 'a note')",
    "TRUNCATE shop.orders",
]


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


def messages(server, database: str, schemas: bool) -> Iterator[bytes]:
    """From the snapshot to the truncate."""
    server.client.execute(f"CREATE DATABASE {database}")
    url = server.url.removesuffix("postgres") + database
    with psycopg.connect(url, autocommit=True) as client, tempfile.NamedTemporaryFile("w") as file:
        client.execute(TABLES)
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
                        for change in CHANGES:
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
            for name, schemas in ("json", False), ("connect-json", True):
                recorded = list(messages(server, f"shop_{int(schemas)}", schemas))
                (FIXTURES / f"{name}.jsonl").write_bytes(b"".join(recorded))
                print(f"{name}: {len(recorded)} messages")


def _connection(url: str) -> psycopg.Connection | None:
    try:
        return psycopg.connect(url, autocommit=True)
    except psycopg.OperationalError:
        return None


main()
