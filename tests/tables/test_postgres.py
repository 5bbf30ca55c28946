"""Lookups in a real PostgreSQL."""

import math
import socketserver
import threading
from datetime import UTC, date, datetime
from decimal import Decimal

import psycopg
import pytest

from tests.formats.avro.support import Run, record
from tests.offline import engine
from tests.servers import databases
from worker.records.errors import ServiceRefused, ServiceUnavailable, SettingsError
from worker.tables import remote

UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
SCHEMA = f"""
CREATE TYPE mood AS ENUM ('calm');
CREATE TABLE customers (
  id int PRIMARY KEY, tier text, code varchar(3), uid uuid, mood mood, since date, seen timestamptz,
  balance numeric(8,2), share numeric, tags text[], profile jsonb, "odd %s $1 name" bool);
INSERT INTO customers VALUES
  (1, 'gold', 'abc', '{UUID}', 'calm', '2020-03-14', '2020-03-14 12:00:00.123456+02', 1.5, 0.10, '{{a,b}}', '{{"city":"Lyon","n":2}}', true);
INSERT INTO customers (id, tier) VALUES (2, 'it''s'), (3, 'it''s'), (4, repeat('CANARY', 200000));
CREATE EXTENSION ltree;
CREATE TABLE places (path ltree, words tsvector, tier text);
INSERT INTO places VALUES ('eu.lyon', 'lyon', 'gold');
CREATE SCHEMA shop;
CREATE TABLE shop."Prices" (sku text, region bigint, price float8);
INSERT INTO shop."Prices" VALUES ('a', 1, 2.5), ('a', 2, 3), ('a', 2, 3);
CREATE VIEW broken AS SELECT id, 1 / (id - 1) AS ratio FROM customers;
CREATE USER clerk PASSWORD 'clerk';
GRANT SELECT (id, tier) ON customers TO clerk;
"""


@pytest.fixture(scope="module")
def server():
    with databases.postgres() as running:
        running.client.execute(SCHEMA)
        yield running


def log_of(server):
    return server.log.read_text(errors="replace") if hasattr(server, "log") else ""


def lookup_into_avro(server, connect, **options):
    lookup = {"connection": "db", "by": "id", "match": "k", "into": "row", "cache_seconds": 0, **options}
    return Run(record("Order", k="long"), [{"lookup": lookup}], tables=connect(server.url))


def mismatch(run, key):
    assert run.message({"k": key}) == "TABLE_TYPE_MISMATCH"
    return run.failures[0].message


def test_a_row_has_every_column(server, asker):
    assert asker(server.url, table="customers", by="id")(1, 9) == [
        {
            "id": 1,
            "tier": "gold",
            "code": "abc",
            "uid": UUID,
            "mood": "calm",
            "since": "2020-03-14",
            "seen": "2020-03-14T10:00:00.123456Z",
            "balance": 1.5,
            "share": 0.1,
            "tags": ["a", "b"],
            "profile": {"city": "Lyon", "n": 2},
            "odd %s $1 name": True,
        },
        None,
    ]


@pytest.mark.parametrize(
    ("by", "hits", "misses"),
    [
        (
            "id",
            [1, "1", 1.0],
            ["01", "CANARY", 1.5, True, 2**31, 2**63, 10**19 - 1, 10**30, "", "1 OR true", {"k": {"a": 1}}],
        ),
        (
            "code",
            ["abc"],
            ["abcd", "ABC", "a%", "abc\0", "'); DROP TABLE customers; --", '{"abc"}', "NULL", "\\", 5],
        ),
        ("uid", [UUID, UUID.upper()], ["CANARY", 1]),
        ("mood", ["calm"], ["CANARY", "cross", 1]),
        ("since", ["2020-03-14"], ["2020-13-45", "CANARY", ""]),
        ("balance", [1.5, "1.50"], ["CANARY", 1.504]),
    ],
)
def test_a_key_of_the_wrong_type_misses_alone(server, asker, by, hits, misses):
    ask = asker(server.url, table="customers", by=by, fields="tier")
    assert ask(*misses, *hits) == [None] * len(misses) + [{"tier": "gold"}] * len(hits)
    assert "invalid input" not in log_of(server)
    assert "out of range" not in log_of(server)


@pytest.mark.parametrize(("by", "hit", "miss"), [("path", "eu.lyon", "eu..!"), ("words", "lyon", "'open")])
def test_a_key_that_its_type_calls_a_syntax_error_misses_alone(server, asker, by, hit, miss):
    assert asker(server.url, table="places", by=by, fields="tier")(miss, hit) == [None, {"tier": "gold"}]
    assert "syntax error" not in log_of(server)


def test_a_key_of_several_columns_in_another_schema(server, asker):
    ask = asker(server.url, table="shop.Prices", by=["sku", "REGION"], match=["s", "r"], fields="price")
    keys = [{"s": "a", "r": region} for region in (1, "2", "x", None)]
    assert ask(*keys) == [{"price": 2.5}, {"price": 3}, None, None]


def test_a_field_inside_a_json_column(server, asker):
    assert asker(server.url, table="Customers", by="id", fields="profile.city")(1) == [
        {"profile": {"city": "Lyon"}}
    ]


def test_a_row_that_is_too_large_or_not_the_only_one_fails_its_records(server, asker):
    assert asker(server.url, table="customers", by="id", fields="tier")(4, 1) == [
        "LOOKUP_ROW",
        {"tier": "gold"},
    ]
    assert asker(server.url, table="customers", by="tier", fields="id")("it's", "gold") == [
        "LOOKUP_ROW",
        {"id": 1},
    ]


def test_a_schema_is_derived_from_the_columns(server, connect):
    fields = ["id", "tier", "since", "seen", "balance", "share", "tags", "profile"]
    lookup = {
        "connection": "db",
        "table": "customers",
        "by": "id",
        "match": "k",
        "into": "row",
        "fields": fields,
    }
    run = Run(record("Order", k="long"), [{"lookup": lookup}], tables=connect(server.url))
    assert run.value({"k": 2})["row"] == dict.fromkeys(fields) | {"id": 2, "tier": "it's"}
    for _ in ("fetched", "cached"):
        assert run.value({"k": 1})["row"] == {
            "id": 1,
            "tier": "gold",
            "since": date(2020, 3, 14),
            "balance": Decimal("1.50"),
            "seen": datetime(2020, 3, 14, 10, 0, 0, 123456, UTC),
            "share": Decimal("0.1"),
            "tags": ["a", "b"],
            "profile": '{"n":2,"city":"Lyon"}',
        }


@pytest.mark.parametrize(
    ("change", "options", "problem"),
    [
        (("", ""), {"table": "customer"}, "there is no table customer"),
        (("", ""), {"fields": "teir"}, "no column 'teir'; did you mean 'tier'"),
        (("", ""), {"by": "key"}, "no column 'key'"),
        (("", ""), {"table": "broken"}, "cannot compute the rows of broken"),
        (("password", "wrong"), {}, "refused the credentials; correct TAILRACE_CONNECTIONS__DB"),
        (("/postgres", "/other"), {}, "the database cannot be used"),
        ((f"test:{databases.PASSWORD}", "clerk:clerk"), {}, "grant SELECT"),
    ],
)
def test_what_waiting_cannot_cure_is_named(server, asker, change, options, problem):
    url = "postgresql://" + server.url.removeprefix("postgresql://").replace(*change)
    with pytest.raises(ServiceRefused, match=problem) as refusal:
        asker(url, **{"table": "customers", "by": "id", **options})(1)
    assert "CANARY" not in str(refusal.value)


def test_a_grant_on_the_wanted_columns_is_enough(server, asker):
    url = server.url.replace(f"test:{databases.PASSWORD}", "clerk:clerk")
    assert asker(url, table="customers", by="id", fields="tier")(1) == [{"tier": "gold"}]


@pytest.mark.parametrize("url", ["redis://:CANARY@127.0.0.1", "postgresql://a:CANARY%@127.0.0.1/b", "CANARY"])
def test_a_bad_url_is_named_by_its_setting_alone(asker, url):
    with pytest.raises(SettingsError, match=r"^TAILRACE_CONNECTIONS__DB ") as refusal:
        asker(url, table="customers", by="id")
    assert "CANARY" not in str(refusal.value)


def test_a_locked_table_is_an_outage_and_leaves_no_query_waiting(server, asker):
    ask = asker(server.url, table="customers", by="id", fields="tier", timeout_seconds=1)
    with psycopg.connect(server.url) as migration:
        migration.execute("LOCK customers")
        with pytest.raises(ServiceUnavailable):
            ask(1)
        assert server.client.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone() == (0,)
    assert ask(1) == [{"tier": "gold"}]


def test_a_word_for_a_time_is_no_key(server, asker):
    server.client.execute("CREATE TABLE days AS SELECT current_date + n AS day FROM generate_series(-2, 2) n")
    [(today,)] = server.client.execute("SELECT current_date::text")
    ask = asker(server.url, table="days", by="day")
    assert ask("today", " Tomorrow", "now", today) == [None, None, None, {"day": today}]


def test_an_extensions_type_compares_by_its_own_rule_outside_the_search_path(server, asker):
    server.client.execute("""CREATE SCHEMA extensions; CREATE EXTENSION citext SCHEMA extensions;
        CREATE TABLE people AS SELECT 'Ann@Example.org'::extensions.citext AS email, 1 AS id""")
    assert asker(server.url, table="people", by="email", fields="id")("ann@example.ORG") == [{"id": 1}]


def test_a_key_that_the_databases_encoding_lacks_misses_alone_and_is_not_logged(server, asker):
    server.client.execute("CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0 LOCALE 'C'")
    with psycopg.connect(url := server.url.removesuffix("postgres") + "latin") as client:
        client.execute("CREATE TABLE towns AS SELECT 'Besançon' AS name, 1 AS id")
    ask = asker(url, table="towns", by=["name", "id"], match=["k", "1"], fields="id")
    assert ask("里昂", "Besançon") == [None, {"id": 1}]
    assert "no equivalent" not in log_of(server)


def test_row_level_security_that_hides_every_row_is_refused(server, asker, connect):
    server.client.execute("""CREATE TABLE guarded AS SELECT 1 AS id;
        CREATE VIEW guarded_view WITH (security_invoker) AS TABLE guarded;
        CREATE TABLE unpartitioned (id int) PARTITION BY RANGE (id);
        GRANT SELECT ON guarded, guarded_view, unpartitioned TO clerk""")
    url = server.url.replace(f"test:{databases.PASSWORD}", "clerk:clerk")
    running = asker(url, table="guarded", by="id", cache_seconds=0)
    assert running(1) == [{"id": 1}]
    server.client.execute("""ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
        CREATE POLICY for_another ON guarded TO test USING (true)""")
    for ask in (running, asker(url, table="guarded_view", by="id")):
        with pytest.raises(ServiceRefused, match="row-level security hides every row"):
            ask(1)
    tables = connect(url)
    engine("steps: [lookup: {connection: db, table: guarded, by: id, match: k, into: row}]", tables=tables)
    [table] = tables.opened.values()
    with pytest.raises(ServiceRefused, match="row-level security"):
        table.check()
    server.client.execute("CREATE POLICY for_clerk ON guarded TO clerk USING (id < 5)")
    assert [running(1), running(9)] == [[{"id": 1}], [None]]
    assert asker(url, table="unpartitioned", by="id")(1) == [None]


def test_a_column_that_is_widened_under_a_worker_loses_nothing(server, asker, connect):
    server.client.execute("""CREATE TABLE rates (id int, rate numeric(10,2), since date);
        INSERT INTO rates VALUES (1, 1.5, '2020-03-14')""")
    ask = asker(server.url, table="rates", by="id")
    run = lookup_into_avro(server, connect, table="rates", fields="rate")
    assert ask(1) == [{"id": 1, "rate": 1.5, "since": "2020-03-14"}]
    assert run.value({"k": 1})["row"] == {"rate": Decimal("1.50")}
    server.client.execute("""ALTER TABLE rates ALTER rate TYPE numeric(12,4), ALTER since TYPE timestamptz;
        INSERT INTO rates VALUES (2, 0.0049, '2020-03-14 12:30Z')""")
    assert ask(2) == [{"id": 2, "rate": 0.0049, "since": "2020-03-14T12:30:00.000Z"}]
    assert run.value({"k": 1})["row"] == {"rate": Decimal("1.50")}
    assert "field 'rate' does not fit" in mismatch(run, 2)


def test_an_extreme_value_passes_where_the_output_can_hold_it_or_else_is_named(server, asker, connect):
    server.client.execute("""CREATE TABLE extremes (
          id int, until date, seen timestamptz, score float8, price numeric(8,2), share numeric);
        INSERT INTO extremes VALUES (1, 'infinity', '-infinity', 'NaN', 'NaN', 1/3.0),
          (2, '0044-03-15 BC', NULL, '-Infinity', NULL, 1/4.0)""")
    ask = asker(server.url, table="extremes", by="id")
    for _ in ("fetched", "cached"):
        first, second = ask(1, 2)
        assert [*first.values()] == [1, "infinity", "-infinity", "NaN", "NaN", 1 / 3]
        assert second["until"] == "0044-03-15 BC"

    run = lookup_into_avro(server, connect, table="extremes", fields=["score", "share"])
    assert run.value({"k": 2})["row"] == {"score": -math.inf, "share": Decimal("0.25")}
    for column in ("until", "seen", "price", "share"):
        message = mismatch(lookup_into_avro(server, connect, table="extremes", fields=column), 1)
        assert f"field {column!r} does not fit" in message
        assert "restart" not in message

    types = {"until": "string", "seen": "string", "price": "double", "share": "double"}
    row = lookup_into_avro(server, connect, table="extremes", types=types).value({"k": 1})["row"]
    assert str([*row.values()]) == str([1, "infinity", "-infinity", math.nan, math.nan, 1 / 3])


def test_large_rows_are_read_for_a_part_of_the_batch_at_a_time(server, asker, monkeypatch):
    monkeypatch.setattr(remote, "FETCHED_BYTES", 100_000)
    server.client.execute(
        "CREATE TABLE notes AS SELECT id, repeat('x', 1000) AS note FROM generate_series(0, 99) id"
    )
    rows = asker(server.url, table="notes", by="id")(*range(100))
    assert rows == [{"id": n, "note": "x" * 1000} for n in range(100)]


def test_a_long_key_finds_its_row(server, asker):
    server.client.execute("CREATE TABLE pages AS SELECT repeat('x', 3000) AS url, 1 AS id")
    assert asker(server.url, table="pages", by="url", fields="id")("x" * 3000) == [{"id": 1}]


def test_a_poolers_unknown_database_is_refused(asker):
    class Pooler(socketserver.BaseRequestHandler):
        def handle(self):
            self.request.recv(1_000)
            fields = b"SFATAL\0C08P01\0Mno such database: crm\0\0"  # In PgBouncer's words.
            self.request.sendall(b"E" + (len(fields) + 4).to_bytes(4) + fields)

    with socketserver.TCPServer(("127.0.0.1", 0), Pooler) as pooler:
        threading.Thread(target=pooler.handle_request, daemon=True).start()
        url = f"postgresql://127.0.0.1:{pooler.server_address[1]}/crm?sslmode=disable&gssencmode=disable"
        with pytest.raises(ServiceRefused, match="the database cannot be used"):
            asker(url, table="customers", by="id")(1)


def test_tls_is_verified(server, asker, tmp_path):
    if not server.ca:
        pytest.skip("The container has no TLS.")
    databases.issue(tmp_path)
    url, options = (
        f"{server.url}?sslmode=verify-full&sslrootcert=",
        {"table": "customers", "by": "id", "fields": "id"},
    )
    assert asker(f"{url}{server.ca}", **options)(1) == [{"id": 1}]
    with pytest.raises(ServiceRefused, match="TLS"):
        asker(f"{url}{tmp_path}/ca.pem", **options)(1)
