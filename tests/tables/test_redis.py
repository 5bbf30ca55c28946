"""Lookups in a real Valkey, and the cache that all servers have."""

from types import SimpleNamespace

import pytest

from tests.servers import databases
from worker.records.errors import ServiceRefused
from worker.tables import remote

LYON = {"city": "Lyon"}


@pytest.fixture(scope="module")
def server():
    with databases.valkey() as running:
        running.client.set("site:1", '{"city":"Lyon"}')
        running.client.execute_command("ACL SETUSER clerk on >clerk ~other:* +@read")
        yield running


def test_a_value_is_json_text_or_a_hash_and_any_other_fails_its_own_records(server, asker):
    client = server.client
    client.hset("site:hash", mapping={"city": "Besançon", "height": "281"})
    client.mset(
        {
            "site:text": "CANARY",
            "site:bytes": b'{"a":"\xff"}',
            "site:large": f'{{"a":"{"x" * 2**20}"}}',
            "site:null": "null",
        }
    )
    client.lpush("site:list", "CANARY")
    keys = [1, "hash", "none", "null", "text", "bytes", "large", "list"]
    assert asker(server.url, key="site:{key}", types={"height": "int"})(*keys) == [
        *[LYON, {"city": "Besançon", "height": 281}, None, None],
        *["LOOKUP_ROW"] * 4,
    ]


def test_keys_stay_data(server, asker):
    odd = ["a b\r\nFLUSHALL\r\n", "{key}", "{0}", "*", "é\0"]
    server.client.mset({f"{{tag}}:{key}": f'{{"n":{n}}}' for n, key in enumerate(odd)})
    assert asker(server.url, key="{tag}:{key}")(*odd) == [{"n": n} for n in range(len(odd))]


def test_a_very_long_key_is_not_asked_for(server, asker):
    server.client.set(f"site:{'x' * 3000}", "{}")
    assert asker(server.url, key="site:{key}")("x" * 3000, 1) == [None, LYON]


def test_the_cache_gives_the_same_fields_and_types_as_the_server(server, asker):
    server.client.mset({"day:1": '{"on":"14 Mar 2020","secret":1}', "day:2": '{"on":null}', "day:3": "[]"})
    ask = asker(server.url, key="day:{key}", fields="on", types={"on": "date"})
    assert ask(1, 2, 3) == ask(1, 2, 3) == [{"on": "2020-03-14"}, {"on": None}, "LOOKUP_ROW"]


def test_a_key_of_several_parts(server, asker):
    server.client.set("price:eu:a", '{"price":2}')
    ask = asker(server.url, key="price:{region}:{sku}", by=["sku", "region"], match=["s", "r"])
    assert ask({"s": "a", "r": "eu"}, {"s": "eu", "r": "a"}) == [{"price": 2}, None]


@pytest.mark.parametrize(
    ("seconds", "later", "is_cached"), [(30, 29, True), (30, 31, False), (0, 0, False), (0.5, 1, False)]
)
def test_rows_and_misses_are_cached_for_cache_seconds(server, asker, monkeypatch, seconds, later, is_cached):
    clock = SimpleNamespace(monotonic=lambda: 1000)
    monkeypatch.setattr(remote, "time", clock)
    server.client.delete("cached:2")
    server.client.set("cached:1", '{"version":1}')
    ask = asker(server.url, key="cached:{key}", cache_seconds=seconds)
    assert ask(1, 2) == [{"version": 1}, None]
    server.client.mset({"cached:1": '{"version":2}', "cached:2": '{"version":2}'})
    clock.monotonic = lambda: 1000 + later
    assert ask(1, 2) == ([{"version": 1}, None] if is_cached else [{"version": 2}] * 2)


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


def test_tls_is_verified(server, asker):
    if not server.ca:
        pytest.skip("The container has no TLS.")
    url = f"valkeys://:{databases.PASSWORD}@127.0.0.1:{server.tls_port}"
    assert asker(f"{url}?ssl_ca_certs={server.ca}", key="site:{key}")(1) == [LYON]
    with pytest.raises(ServiceRefused, match="TLS"):
        asker(url, key="site:{key}")(1)
