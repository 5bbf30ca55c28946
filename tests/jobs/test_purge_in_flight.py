"""A purge beside a worker that began its batch before the request arrived."""

import asyncio
import json
import threading
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from tests.jobs.support import OTHER_SECRET
from tests.jobs.test_purge_blind import Published
from tests.servers.api import api
from tests.servers.client import EAGER_COMPACTION
from worker.kafka.errors import InDoubt
from worker.kafka.producer import MessageWriter

IMPATIENT = {"kafka__transaction_timeout_ms": 1000}


@contextmanager
def held_lookup(workers):
    """Gives a server, and the event that lets it answer."""
    release = threading.Event()

    async def answer(request):
        while not release.is_set():
            await asyncio.sleep(0.02)
        return {}

    with api(answer) as server:
        workers.settings["connections__db"] = server.url
        try:
            yield server, release
        finally:
            release.set()


@pytest.mark.slow
def test_a_purge_waits_for_a_slow_batch_and_exits_1_if_that_is_stuck(kafka, workers):
    workers.settings["wrapping_secret"] = OTHER_SECRET
    source, sealed = kafka.topic(), kafka.topic()
    requests, keys, latest = (kafka.topic(**EAGER_COMPACTION) for _ in range(3))
    steps = [
        {"delete_record": {"field": "id", "values_from": {"topic": requests}}},
        {"lookup": {"connection": "db", "path": "/{key}", "match": "id", "into": "row", "timeout_seconds": 60}},
        {"field_encryptor": {"fields": ["id", "name"], "subject": "id", "keys": keys}},
    ]  # fmt: skip
    pipeline = workers.pipeline(source, sealed, latest, steps=steps, key="keep", headers="drop")
    kafka.write(source, [{"key": "k", "value": '{"id":"ann","name":"Ann"}'}])
    with held_lookup(workers) as (server, release):
        workers.start("run", pipeline).until(lambda: server.paths)
        kafka.write(requests, [{"key": "ann", "value": "{}"}])

        stuck = json.loads(workers.start("purge", pipeline, "--yes", "--json", **IMPATIENT).exits(1).stdout)
        assert [each["result"] for each in stuck["subjects"]] == ["unknown"]
        assert "a worker may yet publish a subject" in stuck["topics"][0]["problems"][0]

        purge = workers.start("purge", pipeline, "--yes", "--json")
        purge.until(lambda: purge.logs("waiting for the workers"))
        release.set()
        receipt = json.loads(purge.exits(0).stdout)
    assert [(each["records"], each["result"]) for each in receipt["subjects"]] == [(2, "awaiting compaction")]
    assert receipt["key_topics"][0]["keys_destroyed"] == 1
    assert kafka.values(latest)[-1] is None


def test_a_stopped_group_that_is_behind_holds_up_a_purge_only_without_transactions(kafka, workers):
    published = Published(kafka, workers)
    kafka.write(published.source, ['{"id":"c"}'])
    assert "1 key tombstoned" in published.purge().exits(0).stdout
    assert "is at offset 2 of 3" in published.purge(guarantee="at-least-once", **IMPATIENT).exits(1).stdout


def test_a_transactions_flush_gives_up_when_the_client_has_lost_a_request():
    def flush(seconds):
        """Gives the number of messages that still wait. Without `seconds`, the client would never return."""
        return 1

    cluster = SimpleNamespace(clients=SimpleNamespace(producer=lambda _: SimpleNamespace(flush=flush)))
    with pytest.raises(InDoubt, match="no answer"):
        MessageWriter(cluster, {"transactional.id": "shop::purge"}).flush()
