"""What happens in PostgreSQL while Debezium is recorded."""

from collections.abc import Iterator
from typing import NamedTuple

import psycopg

from tests.servers.client import eventually
from tests.servers.databases import PASSWORD, postgres
from tools.debezium.recorder import record

VERSION = "3.7.1.Final"


class Script(NamedTuple):
    tables: str  # Run before the snapshot.
    changes: list[str]  # The last is a truncate, which ends the recording.


# `customers` logs whole rows. `orders` logs only the primary key of a deleted row, as tables do by default.
_SHOP_TABLES = """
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
_SHOP_CHANGES = [
    "INSERT INTO shop.customers VALUES (3, 'Customer Three', 'c3@example.org', 'FR', '1985-12-24', NULL)",
    "INSERT INTO shop.orders VALUES (101, 3, 'A-101', 'c3@example.org', 250.00, '2026-01-06 12:30')",
    "UPDATE shop.customers SET country = 'SE' WHERE id = 1",
    "UPDATE shop.customers SET id = 20 WHERE id = 2",
    "DELETE FROM shop.customers WHERE id = 3",
    "DELETE FROM shop.orders WHERE id = 101",
    "SELECT pg_logical_emit_message(true, 'audit', 'a note')",
    "TRUNCATE shop.orders",
]

# `accounts` and `members` differ only in what they log. `documents` keeps its large values out of its rows.
_EDGE_TABLES = """
CREATE SCHEMA edge;
CREATE TABLE edge.accounts (
    id int PRIMARY KEY, region text NOT NULL DEFAULT 'eu', opened timestamptz NOT NULL,
    balance numeric(10, 2) NOT NULL, plan text
);
CREATE TABLE edge.members (LIKE edge.accounts INCLUDING ALL);
ALTER TABLE edge.members REPLICA IDENTITY FULL;
CREATE TABLE edge.documents (
    id int PRIMARY KEY, title text, body text, scan bytea, tags text[], pages int[], readers uuid[],
    notes jsonb
);
ALTER TABLE edge.documents
    ALTER body SET STORAGE EXTERNAL, ALTER scan SET STORAGE EXTERNAL, ALTER tags SET STORAGE EXTERNAL,
    ALTER pages SET STORAGE EXTERNAL, ALTER readers SET STORAGE EXTERNAL, ALTER notes SET STORAGE EXTERNAL;
CREATE TABLE edge.ledger ("ID" numeric PRIMARY KEY, amount numeric);
CREATE TABLE edge.times (
    id int PRIMARY KEY, day date, millis timestamp(3), micros timestamp, zoned timestamptz, ratio float8
);
INSERT INTO edge.accounts VALUES (7, 'us', '2026-01-05 10:00Z', 19.90, 'free');
INSERT INTO edge.members VALUES
    (7, 'us', '2026-01-05 10:00Z', 19.90, 'free'), (8, 'eu', '1970-01-01 00:00Z', 0, NULL);
INSERT INTO edge.times VALUES
    (1, '2024-03-01', '2024-03-01 10:00:00.123', '2024-03-01 10:00:00.123456', '2024-03-01 10:00Z', 0.5);
"""
_EDGE_CHANGES = [
    *(
        change.format(table)
        for table in ("edge.accounts", "edge.members")
        for change in (
            "UPDATE {} SET plan = 'gold' WHERE id = 7",
            "UPDATE {} SET region = 'ca' WHERE id = 7",
            "DELETE FROM {}",
        )
    ),
    """INSERT INTO edge.documents VALUES (
        1, 'Draft', repeat('x', 2100), repeat('x', 2100)::bytea, ARRAY[repeat('x', 2100)],
        array_fill(1, ARRAY[530]), array_fill('00000000-0000-4000-8000-000000000001'::uuid, ARRAY[132]),
        to_jsonb(repeat('x', 2100))
    )""",
    "UPDATE edge.documents SET title = 'Final'",
    "INSERT INTO edge.ledger VALUES (1004, 12.50), (1005, -0.001)",
    'DELETE FROM edge.ledger WHERE "ID" = 1005',
    "INSERT INTO edge.times VALUES (2, 'infinity', 'infinity', 'infinity', 'infinity', 'infinity')",
    "INSERT INTO edge.times VALUES (3, '-infinity', '-infinity', '-infinity', '-infinity', '-infinity')",
    "TRUNCATE edge.accounts",
]

SCRIPTS = {"shop": Script(_SHOP_TABLES, _SHOP_CHANGES), "edges": Script(_EDGE_TABLES, _EDGE_CHANGES)}


def messages(script: Script, schemas: bool) -> Iterator[bytes]:
    """From the snapshot to the truncate."""
    with postgres() as server:
        server.client.execute("ALTER SYSTEM SET wal_level = logical")
        server.stop()
        server.start()
        settings = {
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "database.hostname": "127.0.0.1",
            "database.port": server.port,
            "database.user": "test",
            "database.password": PASSWORD,
            "database.dbname": "postgres",
            "plugin.name": "pgoutput",
            "heartbeat.interval.ms": 60_000,
            "provide.transaction.metadata": "true",
            "skipped.operations": "none",
        }
        with eventually(lambda: _connection(server.url)) as server.client:

            def change() -> None:
                for statement in script.changes:
                    server.client.execute(statement)

            server.client.execute(script.tables)
            yield from record("postgres", VERSION, settings, schemas, change, last=b'"op":"t"')


def _connection(url: str) -> psycopg.Connection | None:
    try:
        return psycopg.connect(url, autocommit=True)
    except psycopg.OperationalError:
        return None
