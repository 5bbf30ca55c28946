"""A replay sends each letter's record once, whatever becomes of its consumer group."""

import json

import pytest

from tests.jobs.support import commit_bare, expire
from worker.config.settings import Settings
from worker.delivery.runtime import Runtime
from worker.jobs.replay.job import replay_letters
from worker.kafka.errors import InDoubt
from worker.kafka.producer import MessageWriter
from worker.planning.loader import load_pipeline

DIVIDING = [{"field_adder": {"field": "ratio", "expression": "1 / n"}}]


def failed(kafka, workers, values, partitions=1):
    """A pipeline that has dead-lettered the records with n = 0, and has been corrected since."""
    source, target = kafka.topic(partitions=partitions), kafka.topic()
    letters = kafka.topic(partitions=partitions)
    kafka.write(source, [{"value": each, "partition": n % partitions} for n, each in enumerate(values)])
    keys = {"dead_letter": {"topic": letters}}
    workers.catch_up(pipeline := workers.pipeline(source, target, steps=DIVIDING, **keys))
    return workers.pipeline(source, target, name=pipeline.stem, **keys), target, letters


def replay(workers, pipeline, *flags):
    return workers.start("replay", pipeline, *flags).exits(0).stdout


def test_once_its_offsets_have_expired_a_replay_sends_nothing_again(kafka, workers):
    values = [json.dumps({"n": 0, "id": n}) for n in range(9)]
    pipeline, target, _ = failed(kafka, workers, [*values, "bad"], partitions=3)
    assert replay(workers, pipeline) == "9 replayed, 1 failed again and have new dead letters.\n"
    expire(kafka, pipeline.stem)
    expire(kafka, f"{pipeline.stem}::replay")
    assert "0 would pass, 1 would fail again" in replay(workers, pipeline, "--dry-run")
    assert replay(workers, pipeline) == "0 replayed, 1 failed again and have new dead letters.\n"
    assert sorted(record["id"] for record in kafka.records(target)) == list(range(9))


def test_a_commit_whose_answer_is_lost_is_counted_if_it_landed(kafka, workers, monkeypatch):
    pipeline, target, _ = failed(kafka, workers, ["bad", *['{"n":0}'] * 500])
    commit, lands = MessageWriter.commit, [True, False]

    def commit_without_an_answer(writer):
        if not lands:
            return commit(writer)
        if lands.pop():
            commit(writer)
        raise InDoubt("no answer")

    monkeypatch.setattr(MessageWriter, "commit", commit_without_an_answer)
    runtime = Runtime(Settings(bootstrap_servers=kafka.address))
    report = replay_letters(runtime, load_pipeline(pipeline), dry_run=False)
    assert (report.passed, report.failed_again, len(kafka.read(target)), lands) == (500, 1, 500, [])


def released_letter(source, group, offset, quoted=""):
    """Byte for byte what release 0.1.0 writes."""
    cause = '"step":"step 1 (field_adder)","error":"DIVIDE_BY_ZERO",'
    cause += '"message":"division by zero; try_divide gives null"'
    return {
        "key": f"{source}/0",
        "value": f'{{"topic":"{source}","partition":0,"offset":{offset},{cause}{quoted}}}',
        "headers": [("tailrace.group", group.encode()), ("tailrace.timestamp", b"5")],
    }


def test_the_letters_and_replay_offsets_of_the_first_release_are_taken_up(kafka, workers):
    source, target, letters = (kafka.topic(retention_ms=-1) for _ in range(3))
    pipeline = workers.pipeline(source, target, dead_letter={"topic": letters})
    group = pipeline.stem
    kafka.write(source, [{"value": b'{"id":%d}' % n, "timestamp": 5} for n in range(2)])
    kafka.write(letters, [released_letter(source, group, 0)])
    commit_bare(kafka, f"{group}::replay", letters, 1)

    # With nothing to send, it still writes down how far the group had got.
    assert "0 replayed" in replay(workers, pipeline)
    mark = kafka.read(letters)[-1]
    assert (mark.value(), mark.headers()) == (
        None,
        [("tailrace.group", group.encode()), ("tailrace.replayed", b"1")],
    )
    expire(kafka, f"{group}::replay")

    quoted = ',"key":"aw==","value":"eyJpZCI6N30=","headers":[{"name":"h","value":"MQ=="}],"timestamp":5'
    kafka.write(letters, [released_letter(source, group, 1), released_letter(source, group, 7, quoted)])
    assert "2 replayed" in replay(workers, pipeline)
    assert [(each.key(), each.value(), each.headers()) for each in kafka.read(target)] == [
        (None, b'{"id":1}', None),
        (b"k", b'{"id":7}', [("h", b"1")]),
    ]


@pytest.mark.parametrize(("has_plain_output", "replayed"), [(True, 30), (False, 1)])
def test_a_record_counts_as_replayed_if_any_output_gets_it(kafka, workers, has_plain_output, replayed):
    source, keys = kafka.topic(), {"dead_letter": {"topic": kafka.topic()}}
    outputs = [kafka.topic(cleanup_policy="compact"), *[kafka.topic()] * has_plain_output]
    kafka.write(source, [{"key": "a", "value": '{"n":0}'}] * 30)
    workers.catch_up(pipeline := workers.pipeline(source, *outputs, steps=DIVIDING, **keys))
    corrected = load_pipeline(workers.pipeline(source, *outputs, name=pipeline.stem, **keys))
    for dry_run in (True, False):
        report = replay_letters(
            Runtime(Settings(bootstrap_servers=kafka.address)), corrected, dry_run=dry_run
        )
        assert (report.passed, report.skipped) == (replayed, 29)
    assert [len(kafka.read(topic)) for topic in outputs] == [1, 30][: len(outputs)]
