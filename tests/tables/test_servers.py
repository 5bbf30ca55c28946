"""Workers that look up in servers, through the commands that users run."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest
from aiohttp import web

from tests.servers import databases
from tests.servers.api import api

TRANSACTION_SECONDS = 2
PART, ROWS = 200, 1_000


@contextmanager
def postgres():
    with databases.postgres() as server:
        rows = f"SELECT 'CANARY' || n AS id, n, 'CANARY' AS note FROM generate_series(0, {ROWS - 1}) n"
        server.client.execute(f"CREATE TABLE items AS {rows}")
        yield server, {"table": "items", "by": "id"}


@contextmanager
def valkey():
    with databases.valkey() as server:
        server.client.mset({f"item:CANARY{n}": json.dumps({"n": n, "note": "CANARY"}) for n in range(ROWS)})
        yield server, {"key": "item:{key}"}


@contextmanager
def http():
    def answer(request):
        if request.headers.get("Authorization") != "Bearer CANARY":
            return web.Response(status=401)
        number = request.path.removeprefix("/items/CANARY")
        return {"n": int(number), "note": "CANARY"} if number.isdigit() else web.Response(status=404)

    with api(answer) as server:
        yield server, {"path": "/items/{key}"}


@pytest.fixture(scope="module")
def sources():
    with postgres() as first, valkey() as second, http() as third:
        yield {"postgres": first, "valkey": second, "http": third}


def pipeline_for(kafka, workers, options):
    source, target, letters = kafka.topic(), kafka.topic(), kafka.topic()
    lookup = {
        "connection": "my-db",
        "match": "k",
        "into": "row",
        "fields": "n",
        "missing": "fail",
        "timeout_seconds": 1,
    }
    file = workers.pipeline(
        source, target, steps=[{"lookup": lookup | options}], dead_letter={"topic": letters}
    )
    return file, source, target, letters


def settings_for(url, token="CANARY"):
    return {"connections__my_db": url, "connection_headers__my_db": f"Authorization: Bearer {token}"}


def side_by_side(check, sources):
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda source: check(*source), sources.values()))


@pytest.mark.slow
def test_every_record_is_enriched_once_though_its_server_stops_and_hangs(kafka, workers, sources):
    def ride_out(server, options):
        file, source, target, letters = pipeline_for(kafka, workers, options)
        timeout = {"kafka__transaction_timeout_ms": TRANSACTION_SECONDS * 1000, "log_level": "debug"}
        worker = workers.start("run", file, **settings_for(server.url), **timeout)
        parts = (range(start, start + PART) for start in range(0, ROWS, PART))

        def feed():
            kafka.write(source, [json.dumps({"k": f"CANARY{n}"}) for n in next(parts)])

        def catch_up():
            worker.until(lambda: worker.metric("tailrace_records_consumed_total") == kafka.ends(source)[0])
            worker.ready()

        feed()
        catch_up()
        for fail, recover in ((server.stop, server.start), (server.hang, server.resume)):
            fail()
            feed()
            worker.until(lambda: "connection my-db is not available" in worker.get("/readyz")[1])
            feed()
            time.sleep(TRANSACTION_SECONDS + 1)
            assert [worker.get(probe)[0] for probe in ("/readyz", "/healthz")] == [503, 200]
            assert worker.metric("tailrace_lookup_table_stale") == 1
            recover()
            catch_up()

        kafka.write(source, ['{"k":"CANARY-unknown"}'])
        catch_up()
        assert kafka.records(target) == [{"k": f"CANARY{n}", "row": {"n": n}} for n in range(ROWS)]
        [letter] = kafka.values(letters)
        assert b"LOOKUP_MISSING" in letter
        counts = ("rebalances_total", "lookup_hits_total", "lookup_misses_total", "lookup_table_stale")
        assert [worker.metric(f"tailrace_{name}") for name in counts] == [1, ROWS, 1, 0]
        assert any(" is down" in line["reason"] for line in worker.logs("waiting"))
        assert len(worker.logs("the server is back")) >= 2
        assert worker.metric("tailrace_lookup_fetch_duration_seconds_count") >= 4
        assert "CANARY" not in letter.decode() + worker.get("/metrics")[1] + worker.stop().stderr

    side_by_side(ride_out, sources)


def test_check_connect_tries_each_connection_and_refused_credentials_stop_a_worker(kafka, workers, sources):
    def check(server, options):
        file, source, *_ = pipeline_for(kafka, workers, options)
        said = workers.start("check", file, "--connect", **settings_for(server.url)).exits(0).stderr
        assert ("as with a wrong `path`" in said) == ("path" in options)
        kafka.write(source, ['{"k":"CANARY1"}'])
        wrong = settings_for(server.url.replace("password", "wrong"), "CANARY-wrong")
        for command in (("check", file, "--connect"), ("run", file)):
            said = workers.start(*command, **wrong).exits(1).stderr
            assert "refused the credentials" in said
            assert "CANARY" not in said

    side_by_side(check, sources)


def test_check_connect_names_a_connection_that_is_not_set_or_is_down(kafka, workers):
    with http() as (server, options):
        file, *_ = pipeline_for(kafka, workers, options)
        assert "TAILRACE_CONNECTIONS__MY_DB" in workers.start("check", file, "--connect").exits(2).stderr
        server.answer = lambda request: web.Response(status=503)
        assert (
            "status 503"
            in workers.start("check", file, "--connect", **settings_for(server.url)).exits(1).stderr
        )


def test_a_replay_finds_the_row_as_it_is_now(kafka, workers, sources):
    server, options = sources["valkey"]
    file, source, target, _ = pipeline_for(kafka, workers, options)
    kafka.write(source, ['{"k":"late"}'])
    workers.catch_up(file, **settings_for(server.url))
    assert kafka.records(target) == []
    server.client.hset("item:late", "n", "7")
    workers.start("replay", file, **settings_for(server.url)).exits(0)
    assert kafka.records(target) == [{"k": "late", "row": {"n": "7"}}]
