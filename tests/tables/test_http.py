"""Lookups in an HTTP API on loopback."""

import asyncio
import gzip
import os
import time
from collections import Counter
from contextlib import suppress
from email.utils import formatdate
from types import SimpleNamespace

import pytest
from aiohttp import web

from tests.formats.avro.support import Run, record
from tests.servers.api import api
from tests.servers.certificates import issue
from tests.servers.client import eventually
from worker.records.errors import ServiceRefused, ServiceUnavailable, SettingsError
from worker.tables import http, remote


def test_a_key_stays_inside_its_place_in_the_url(asker):
    keys = ["a/b", "a?b=c#d", "@host", "%2e%2e", "é \r\nX: y", "{0}", 4.0, "..", "../admin", "a\\.", ""]
    with api(lambda request: {}) as server:
        rows = asker(f"{server.url}/v1/?token=t", path="/items/{key}?full=1")(*keys)
    assert rows == [{}] * 7 + ["LOOKUP_KEY"] * 3 + [None]
    sent = ["a%2Fb", "a%3Fb%3Dc%23d", "%40host", "%252e%252e", "%C3%A9%20%0D%0AX%3A%20y", "%7B0%7D", "4"]
    assert sorted(server.paths) == sorted(f"/v1/items/{key}?full=1&token=t" for key in sent)


def test_a_bad_reply_fails_only_the_records_that_asked_for_it(asker):
    large = b'{"a":"%b"}' % (b"x" * 2**21)
    replies = {
        "good": {"body": b'\xef\xbb\xbf{"n":1}'},
        "gone": {"status": 404, "text": "CANARY"},
        "empty": {"status": 204},
        "accepted": {"status": 202, "text": '{"status":"pending"}'},
        "number": {"text": "42"},
        "html": {"text": "<p>CANARY"},
        "part": {"status": 206, "text": "{}"},
        "large": {"body": large},
        "packed": {"body": gzip.compress(large), "headers": {"Content-Encoding": "gzip"}},
        "moved": {"status": 302, "headers": {"Location": "/good?followed"}},
        "bad": {"status": 400, "text": "CANARY"},
    }
    with api(lambda request: web.Response(**replies[request.path[1:]])) as server:
        rows = asker(server.url, path="/{key}")(*replies)
    assert rows == [{"n": 1}, None, None, None, 42, *["LOOKUP_ROW"] * 6]
    assert len(server.paths) == len(replies)


def test_distinct_keys_are_asked_for_side_by_side_up_to_the_bound(asker, monkeypatch):
    monkeypatch.setattr(http, "UNREAD_BYTES", 200)
    under_way, most = set(), []

    async def answer(request):
        under_way.add(request.path)
        await asyncio.sleep(0.1)
        most.append(len(under_way))
        under_way.remove(request.path)
        return {"n": int(request.path[1:])}

    with api(answer) as server:
        keys = [*range(40)] * 2
        assert asker(server.url, path="/{key}", concurrency=8)(*keys) == [{"n": n} for n in keys]
    assert (len(most), max(most)) == (40, 8)


@pytest.mark.parametrize("status", [408, 429, 502, 503, 504])
def test_an_outage_is_never_a_miss_and_what_came_before_it_is_not_asked_for_again(asker, status):
    def answer(request):
        return web.Response(status=status) if len(server.paths) % 4 == 0 else {"n": request.path}

    def attempt():
        with suppress(ServiceUnavailable):
            return ask(*range(10))

    with api(answer) as server:
        ask = asker(server.url, path="/{key}", concurrency=1, cache_seconds=0)
        assert eventually(attempt) == [{"n": f"/{n}"} for n in range(10)]
    assert Counter(Counter(server.paths).values()) == {1: 7, 2: 3}


def test_a_slow_server_serves_a_batch_over_several_tries(asker):
    async def answer(request):
        await asyncio.sleep(0.1)
        return {}

    with api(answer) as server:
        ask = asker(server.url, path="/{key}", concurrency=1, timeout_seconds=1)
        with pytest.raises(ServiceUnavailable, match="too slow"):
            ask(*range(12))
        assert ask(*range(12)) == [{}] * 12
    assert len(server.paths) == 12


@pytest.mark.parametrize(("status", "as_date"), [(429, False), (429, True), (403, False), (500, False)])
def test_retry_after_is_honoured(asker, monkeypatch, status, as_date):
    header = formatdate(time.time() + 100, usegmt=True) if as_date else "100"
    clock = SimpleNamespace(monotonic=lambda: 0, time=time.time)
    monkeypatch.setattr(http, "time", clock)
    with api(lambda request: web.Response(status=status, headers={"Retry-After": header})) as server:
        ask = asker(server.url, path="/{key}")
        for now in (0, 50):
            clock.monotonic = lambda now=now: now
            with pytest.raises(ServiceUnavailable):
                ask(1)
        assert len(server.paths) == 1
        server.answer, clock.monotonic = lambda request: {}, lambda: 101
        assert ask(1) == [{}]


def test_credentials_go_in_a_header_or_the_url_and_refused_ones_stop_the_worker(asker):
    def answer(request):
        is_known = (
            request.headers.get("X-Key") == "CANARY" or request.headers.get("Authorization") == "Basic YTpi"
        )
        return {} if is_known else web.Response(status=401)

    with api(answer) as server:
        assert asker(server.url, "X-Key: CANARY\nX-Other: 1\n", path="/{key}")(1) == [{}]
        assert asker(server.url.replace("//", "//a:b@"), path="/{key}")(1) == [{}]
        with pytest.raises(ServiceRefused, match="refused the credentials"):
            asker(server.url, "X-Key: other", path="/{key}")(1)
        with pytest.raises(SettingsError, match="TAILRACE_CONNECTION_HEADERS__DB needs `Name: value`"):
            asker(server.url, "Bearer CANARY", path="/{key}")


def test_tls_is_verified(asker, tmp_path, workers, monkeypatch):
    issue(tmp_path, "server")
    (records := tmp_path / "records.jsonl").write_text('{"k":1}\n')
    pipeline = workers.pipeline(
        "in", "out", steps=[{"lookup": {"connection": "db", "path": "/{key}", "match": "k", "into": "row"}}]
    )
    with api(lambda request: {"n": 1}, tmp_path / "server.pem") as server:
        with pytest.raises(ServiceRefused, match="SSL_CERT_FILE"):
            asker(server.url, path="/{key}")(1)
        monkeypatch.setitem(os.environ, "SSL_CERT_FILE", str(tmp_path / "ca.pem"))
        preview = workers.start("preview", pipeline, records, "--json", connections__db=server.url).exits(0)
    assert '"row":{"n":1}' in preview.stdout
    assert "Unclosed" not in preview.stderr


def test_a_private_ca_needs_no_key_usage(asker, tmp_path, monkeypatch, strict_tls):
    issue(tmp_path, "server", key_usage=False)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with api(lambda request: {"n": 1}, tmp_path / "server.pem") as server:
        assert asker(server.url, path="/{key}")(1) == [{"n": 1}]


def test_the_proxy_of_the_environment_is_used_and_gets_no_secret_of_a_tunnel(asker, monkeypatch):
    def relay(request):
        seen.append(dict(request.headers))
        return web.Response(status=407) if request.method == "CONNECT" else "proxy"

    seen = []
    with api(lambda request: "server") as server, api(relay) as proxy:
        for name in ("http_proxy", "https_proxy", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
            monkeypatch.setenv(name.upper(), "" if name == "no_proxy" else proxy.url.replace("//", "//a:b@"))
        assert asker(server.url, path="/{key}")(1) == ["proxy"]
        assert seen[0]["Proxy-Authorization"] == "Basic YTpi"
        with pytest.raises(ServiceRefused, match="the proxy refused"):
            asker(server.url.replace("http", "https"), "X-Key: CANARY", path="/{key}")(1)
        assert "CANARY" not in str(seen[1])
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        assert asker(server.url, path="/{key}")(1) == ["server"]


def test_a_long_key_is_asked_for_and_one_that_no_url_holds_fails(asker):
    with api(lambda request: len(request.path)) as server:
        assert asker(server.url, path="/{key}")("x" * 3_000, "é" * 3_000) == [3_001, "LOOKUP_KEY"]


def test_the_schema_is_as_stated(connect):
    lookup = {
        "connection": "db",
        "path": "/{key}",
        "match": "k",
        "into": "row",
        "fields": ["name", "n"],
        "types": {"n": "int"},
    }
    with api(lambda request: {"name": "a", "n": "7", "other": 1}) as server:
        run = Run(record("Order", k="long"), [{"lookup": lookup}], tables=connect(server.url))
        assert run.value({"k": 1}) == {"k": 1, "row": {"name": "a", "n": 7}}


def test_large_rows_are_fetched_for_a_part_of_the_batch_at_a_time(asker, monkeypatch):
    monkeypatch.setattr(remote, "FETCHED_BYTES", 5_000)
    with api(lambda request: {"key": request.path[1:], "text": "x" * 1_000}) as server:
        rows = asker(server.url, path="/{key}")(*range(40))
        assert [row["key"] for row in rows] == [str(key) for key in range(40)]
        per_element = asker(server.url, path="/{key}", match="_parent.k", into="items.row")
        small, large = ({"items": [{"k": key} for key in keys]} for keys in ([1], range(2, 12)))
        assert per_element(small, large, small) == [None, "LIMIT_EXCEEDED", None]
