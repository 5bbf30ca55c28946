"""An HTTP server that fails for some keys: one key is no outage, and many are."""

from types import SimpleNamespace

import pytest
from aiohttp import web

from tests.offline import mistakes
from tests.servers.api import api
from worker.records.errors import ServiceRefused, ServiceUnavailable
from worker.tables import bad_keys, http, remote


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1_000, monotonic=lambda: clock.now)
    for module in (bad_keys, http, remote):
        monkeypatch.setattr(module, "time", clock)
    return clock


@pytest.fixture
def server():
    """`status(key)` says how it answers. A row is its key."""

    def answer(request):
        key = int(request.path[1:])
        return web.Response(status=running.status(key), text=str(key))

    with api(answer) as running:
        yield running


def waited(clock, ask, keys, *, step=3, most=90):
    """The seconds until a batch has its answers, and the answers; or None if it waits for longer."""
    for seconds in range(0, most, step):
        try:
            return seconds, ask(*keys)
        except ServiceUnavailable:
            clock.now += step
    return None


@pytest.mark.parametrize("status", [403, 500])
def test_one_key_in_thirty_fails_after_thirty_seconds_and_then_at_once(asker, clock, server, status):
    server.status = lambda key: 200 if key % 30 else status
    ask = asker(server.url, path="/{key}", cache_seconds=0)
    for keys, seconds in ((range(630), 30), (range(30), 0), (range(630, 660), 30)):
        assert waited(clock, ask, keys, step=6) == (seconds, [n if n % 30 else "LOOKUP_ROW" for n in keys])


def test_a_key_fails_only_after_five_errors_and_a_good_answer_forgives_them(asker, clock, server):
    ask = asker(server.url, path="/{key}", cache_seconds=0)
    for _ in range(2):
        server.status = lambda key: 500 if key == 2 else 200
        assert waited(clock, ask, [1, 2], step=20) == (80, [1, "LOOKUP_ROW"])
        server.status = lambda key: 200
        assert ask(2) == [2]


@pytest.mark.parametrize(
    ("status", "keys"),
    [
        (lambda key: 500, [100]),
        (lambda key: 500, range(100, 130)),
        (lambda key: 200 if key < 100 or key % 4 else 500, range(100, 130)),
        (lambda key: 200 if key < 100 or key % 4 else 403, range(100, 130)),
        (lambda key: 502 if key == 100 else 200, range(100, 130)),
    ],
)
def test_an_outage_fails_no_record_however_long_it_lasts(asker, clock, server, status, keys):
    server.status = lambda key: 200
    ask = asker(server.url, path="/{key}")
    ask(*range(30))
    server.status = status
    assert waited(clock, ask, keys, step=10) is None
    server.status = lambda key: 500 if key == 100 else 200
    assert waited(clock, ask, keys) == (30, ["LOOKUP_ROW", *keys[1:]])


@pytest.mark.parametrize("status", [403, 500])
def test_no_key_is_blamed_before_any_request_has_gone_well(asker, clock, server, status):
    server.status = lambda key: status if key == 1 else 404
    assert waited(clock, asker(server.url, path="/{key}"), [1], step=10) is None


def test_a_good_key_that_has_gone_bad_does_not_hide_the_others(asker, clock, server):
    server.status = lambda key: 200
    ask = asker(server.url, path="/{key}", concurrency=1)
    ask(*range(60))
    server.status = lambda key: 403 if key >= 59 else 200
    assert waited(clock, ask, [60]) == (30, ["LOOKUP_ROW"])


@pytest.mark.parametrize("worked_before", [False, True])
def test_403_for_every_key_means_that_the_credentials_are_refused(asker, server, worked_before):
    ask = asker(server.url, path="/{key}")
    if worked_before:
        server.status = lambda key: 200
        ask(1)
    server.status = lambda key: 403
    with pytest.raises(ServiceRefused, match="refused the credentials with status 403"):
        ask(2, 3)


def test_statuses_says_what_a_status_means(asker, server):
    server.status = lambda key: key
    ask = asker(server.url, path="/{key}", statuses={403: "miss", 404: "outage", 500: "fail", 202: "fail"})
    assert ask(200, 403, 410, 500, 202) == [200, None, None, "LOOKUP_ROW", "LOOKUP_ROW"]
    with pytest.raises(ServiceUnavailable, match="status 404"):
        ask(404)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ("path: '/{key}', statuses: {4xx: miss}", "not an HTTP status"),
        ("path: '/{key}', statuses: {403: skip}", "outage"),
        ("key: '{key}', statuses: {403: miss}", "'statuses' is for a lookup with 'path'"),
    ],
)
def test_a_mistake_in_statuses_is_named(options, problem):
    [mistake] = mistakes(f"steps: [lookup: {{connection: db, {options}, match: k, into: row}}]")
    assert problem in mistake


def test_two_batches_that_take_turns_both_keep_what_they_fetched_before_an_outage(asker, server):
    ask = asker(server.url, path="/{key}", concurrency=1, cache_seconds=0)
    server.status = lambda key: 200 if key % 2 else 429
    for keys in ([1, 2], [3, 4], [1, 2]):
        with pytest.raises(ServiceUnavailable):
            ask(*keys)
    assert server.paths == ["/1", "/2", "/3", "/4", "/2"]


def test_a_miss_from_before_a_wait_is_asked_for_again(asker, clock, server):
    ask = asker(server.url, path="/{key}", concurrency=1)
    server.status = {1: 404, 2: 503}.get
    with pytest.raises(ServiceUnavailable):
        ask(1, 2)
    server.status, clock.now = lambda key: 200, clock.now + 5
    assert ask(1, 2) == [1, 2]
