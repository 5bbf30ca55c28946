"""Lookups in a real Valkey, and the cache that all servers have."""

from types import SimpleNamespace

import pytest

from tests.servers import databases
from worker.records.errors import ServiceRefused, ServiceUnavailable
from worker.tables import remote
from worker.tables.redis import RedisTable

LYON = {"city": "Lyon"}


@pytest.fixture(scope="module")
def server():
    with databases.valkey() as running:
        running.client.set("site:1", '{"city":"Lyon"}')
        running.client.execute_command("ACL SETUSER clerk on >clerk ~other:* +@read")
        yield running


def test_a_value_is_json_or_text_or_a_hash_and_any_other_fails_its_own_records(server, asker):
    client = server.client
    client.hset("site:hash", mapping={"city": "Besançon", "height": "281"})
    client.mset(
        {
            "site:text": "gold",
            "site:bytes": b'{"a":"\xff"}',
            "site:large": f'{{"a":"{"x" * 2**20}"}}',
            "site:null": "null",
        }
    )
    client.lpush("site:list", "CANARY")
    keys = [1, "hash", "none", "null", "text", "bytes", "large", "list"]
    assert asker(server.url, key="site:{key}", types={"height": "int"})(*keys) == [
        *[LYON, {"city": "Besançon", "height": 281}, None, None, "gold"],
        *["LOOKUP_ROW"] * 3,
    ]


@pytest.mark.parametrize("query", ["", "?decode_responses=True", "?protocol=2", "?protocol=3"])
def test_a_row_may_be_any_value_whatever_the_url_says(server, asker, query):
    texts = {"42": 42, "0": 0, "1.50": 1.5, "false": False, "[1,2]": [1, 2], '"a"': "a"}
    rows = texts | {text: text for text in ("gold", "007", "", "[new] é")}
    server.client.mset({f"any:{n}": text for n, text in enumerate(rows)})
    server.client.hset("any:hash", "a", "b")
    ask = asker(server.url + query, key="any:{key}")
    for _ in ("fetched", "cached"):
        assert ask(*range(len(rows)), "hash") == [*rows.values(), {"a": "b"}]


def test_a_value_that_is_set_between_two_commands_is_found(server, asker, monkeypatch):
    def set_after_each_mget(table, commands):
        yield from ask_redis(table, commands)
        server.client.set("raced:1", '{"city":"Lyon"}')

    ask_redis = RedisTable._ask
    monkeypatch.setattr(RedisTable, "_ask", set_after_each_mget)
    assert asker(server.url, key="raced:{key}")(1) == [LYON]


def test_large_rows_are_read_for_a_part_of_the_batch_at_a_time(server, asker, monkeypatch):
    monkeypatch.setattr(remote, "FETCHED_BYTES", 20_000)
    for n in range(0, 100, 2):
        server.client.set(f"big:{n}", f"{n:x>1000}")
        server.client.hset(f"big:{n + 1}", "n", f"{n + 1:x>1000}")
    rows = [{"n": f"{n:x>1000}"} if n % 2 else f"{n:x>1000}" for n in range(100)]
    assert asker(server.url, key="big:{key}")(*range(100)) == rows


def test_keys_stay_data(server, asker):
    odd = ["a b\r\nFLUSHALL\r\n", "{key}", "{0}", "*", "é\0"]
    server.client.mset({f"{{tag}}:{key}": f'{{"n":{n}}}' for n, key in enumerate(odd)})
    assert asker(server.url, key="{tag}:{key}")(*odd) == [{"n": n} for n in range(len(odd))]


def test_a_very_long_key_finds_its_row(server, asker):
    server.client.set(f"site:{'x' * 3000}", "{}")
    assert asker(server.url, key="site:{key}")("x" * 3000, 1) == [{}, LYON]


def test_the_cache_gives_the_same_fields_and_types_as_the_server(server, asker):
    server.client.mset({"day:1": '{"on":"14 Mar 2020","secret":1}', "day:2": '{"on":null}', "day:3": "[7]"})
    ask = asker(server.url, key="day:{key}", fields="on", types={"on": "date"})
    assert ask(1, 2, 3) == ask(1, 2, 3) == [{"on": "2020-03-14"}, {"on": None}, "LOOKUP_ROW"]


def test_a_key_of_several_parts(server, asker):
    server.client.set("price:eu:a", '{"price":2}')
    ask = asker(server.url, key="price:{region}:{sku}", by=["sku", "region"], match=["s", "r"])
    assert ask({"s": "a", "r": "eu"}, {"s": "eu", "r": "a"}) == [{"price": 2}, None]


@pytest.mark.parametrize(
    ("options", "later", "has_old_row", "has_old_miss"),
    [
        ({}, 0.9, True, True),
        ({}, 1.1, True, False),
        ({}, 29, True, False),
        ({}, 31, False, False),
        ({"cache_seconds": 0}, 0, False, False),
        ({"cache_seconds": 0.5}, 0.7, False, False),
        ({"miss_seconds": 0}, 0, True, False),
        ({"miss_seconds": 60}, 59, False, True),
    ],
)
def test_rows_and_misses_are_each_remembered_for_their_time(
    server, asker, monkeypatch, options, later, has_old_row, has_old_miss
):
    clock = SimpleNamespace(monotonic=lambda: 1000)
    monkeypatch.setattr(remote, "time", clock)
    server.client.delete("cached:2")
    server.client.set("cached:1", "old")
    ask = asker(server.url, key="cached:{key}", **options)
    assert ask(1, 2) == ["old", None]
    server.client.mset({"cached:1": "new", "cached:2": "new"})
    clock.monotonic = lambda: 1000 + later
    assert ask(1, 2) == ["old" if has_old_row else "new", None if has_old_miss else "new"]


def test_the_cache_forgets_the_oldest_rows_once_it_is_full(server, asker, monkeypatch):
    monkeypatch.setattr(remote, "CACHE_BYTES", 100_000)
    ask = asker(server.url, key="full:{key}")
    for start in range(0, 3_000, 100):
        ask(*range(start, start + 100))
    server.client.mset({"full:0": "{}", "full:2999": "{}"})
    assert ask(0, 2_999) == [{}, None]


@pytest.mark.parametrize(
    ("login", "rest", "problem"),
    [
        (":CANARY@", "", "refused the credentials"),
        ("", "", "refused the credentials"),
        ("clerk:clerk@", "", "no permission"),
        (f":{databases.PASSWORD}@", "/99", "no such database"),
    ],
)
def test_what_waiting_cannot_cure_is_named(server, asker, login, rest, problem):
    with pytest.raises(ServiceRefused, match=problem) as refusal:
        asker(f"redis://{login}127.0.0.1:{server.port}{rest}", key="site:{key}")("CANARY")
    assert "CANARY" not in str(refusal.value)


def test_a_server_that_is_down_says_so_and_its_private_ca_needs_no_key_usage(asker, strict_tls):
    with databases.valkey() as server:
        if not server.ca:
            pytest.skip("The container has no TLS.")
        server.client.set("site:1", '{"city":"Lyon"}')
        server.stop()
        url = f"rediss://:{databases.PASSWORD}@127.0.0.1:{server.tls_port}?ssl_ca_certs={server.ca}"
        ask = asker(url, key="site:{key}")
        with pytest.raises(ServiceUnavailable, match="Redis is down"):
            ask(1)
        databases.issue(server.ca.parent, "server", key_usage=False)
        server.start()
        assert ask(1) == [LYON]


def test_tls_is_verified(server, asker):
    if not server.ca:
        pytest.skip("The container has no TLS.")
    url = f"valkeys://:{databases.PASSWORD}@127.0.0.1:{server.tls_port}"
    assert asker(f"{url}?ssl_ca_certs={server.ca}", key="site:{key}")(1) == [LYON]
    with pytest.raises(ServiceRefused, match="TLS"):
        asker(url, key="site:{key}")(1)
