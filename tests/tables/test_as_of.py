"""Lookups that give a row as it was at some time."""

import json
import random
import signal
import time

import pytest

from tests.offline import batch, engine, mistakes
from tests.tables.support import FedTables, rows_of
from worker.authoring.cases import CaseTables, differences, load_cases
from worker.jobs.tables.versions import INTERRUPTION_SECONDS, Losses
from worker.tables.layout import BadRow
from worker.tables.versions import Loss, Stamp

MINUTE, HOUR, LOST = 60_000, 3_600_000, "LOOKUP_VERSION_LOST"
NOW = int(time.time() * 1000)
LOOKUP = {"topic": "t", "match": "k", "into": "row", "as_of": "at", "history": "1h"}


def version(minutes_ago, value, key="a", loss=Loss.NONE):
    return key, value, Stamp(NOW - minutes_ago * MINUTE, loss)


def seen(versions, *minutes_ago, key="a"):
    pipeline = engine({"steps": [{"lookup": LOOKUP}]}, tables=FedTables(versions))
    return rows_of(pipeline, [{"k": key, "at": NOW - minutes * MINUTE} for minutes in minutes_ago])


def test_a_version_holds_from_its_timestamp_whatever_the_order_of_the_messages():
    versions = [version(10, 3), version(30, 1), version(20, "replaced"), version(20, 2)]
    assert seen(versions, 31, 30, 21, 20, 11, 10, -5) == [None, 1, 1, 2, 2, 3, 3]


def test_only_a_version_that_was_replaced_before_the_history_began_is_lost():
    versions = [version(300, 1), version(200, 2), version(100, 3), version(10, 4), version(900, 9, "b")]
    assert seen(versions, 301, 300, 101, 100, 70, 11, 0) == [None, LOST, LOST, 3, 3, 3, 4]
    assert seen(versions, 901, 900, 0, key="b") == [None, 9, 9]


def test_a_tombstone_removes_every_version_and_leaves_no_doubt():
    versions = [version(300, 1), version(200, 2), version(20, None)]
    assert seen(versions, 250, 100, 0) == [None] * 3
    assert seen([*versions, version(10, 3, loss=Loss.BEFORE_FIRST)], 250, 30, 5) == [None, None, 3]


def test_a_record_fails_where_the_topic_may_have_lost_its_version():
    loaded = [version(30, 1, loss=Loss.BEFORE_FIRST), version(20, 2, loss=Loss.BEFORE_FIRST)]
    assert seen([*loaded, version(10, 3, loss=Loss.SINCE_LAST)], 31, 25, 15, 5) == [LOST, 1, LOST, 3]


def test_an_unreadable_message_ends_a_version_and_keeps_the_earlier_ones():
    tables = FedTables([version(30, 1)])
    pipeline = engine({"steps": [{"lookup": LOOKUP | {"types": "bigint"}}]}, tables=tables)
    with pytest.raises(BadRow):
        tables.send(*version(20, "broken"))
    assert rows_of(pipeline, [{"k": "a", "at": NOW - 25 * MINUTE}, {"k": "a", "at": NOW}]) == [1, None]


def test_a_time_may_be_text_a_timestamp_or_milliseconds_and_a_key_may_have_several_parts():
    versions = [('{"id":7,"shop":"a"}', n, Stamp(1_767_225_600_000 + n)) for n in (0, 500)]
    lookup = LOOKUP | {"match": ["k", "'a'"], "history": "99999d"}
    times = ["2026-01-01T00:00:00.499Z", "2026-01-01 00:00:00.5", 1_767_225_600_500, None, "soon", 1.5, [1]]
    records = [{"k": 7, "at": at} for at in times]
    pipeline = engine({"steps": [{"lookup": lookup}]}, tables=FedTables(versions))
    assert rows_of(pipeline, records) == [0, 500, 500, None, *["INVALID_TIMESTAMP"] * 3]
    assert "soon" not in repr(pipeline.process(batch(records)).failures)


@pytest.mark.parametrize(
    ("config", "beginning", "expected"),
    [
        ({"cleanup.policy": "compact"}, 0, [Loss.NONE, Loss.BEFORE_FIRST, Loss.NONE, Loss.SINCE_LAST]),
        (None, 0, [Loss.NONE, Loss.BEFORE_FIRST, Loss.NONE, Loss.SINCE_LAST]),
        ({"cleanup.policy": "compact", "min.compaction.lag.ms": str(HOUR)}, 0, [Loss.NONE] * 4),
        ({"cleanup.policy": "delete"}, 0, [Loss.NONE] * 4),
        ({"cleanup.policy": "delete"}, 1, [Loss.BEFORE_FIRST] * 4),
    ],
)
def test_a_gap_means_a_loss_only_if_the_broker_could_have_removed_something(config, beginning, expected):
    partition = ("t", 0)
    losses = Losses(config, {partition: beginning})
    found = [losses.before(partition, offset, NOW, is_loading=offset < 4) for offset in (beginning, 3, 5)]
    losses.note_interruption({partition: 9})
    assert [*found, losses.before(partition, 8, NOW, is_loading=False)] == expected


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ("topic: t, as_of: at", "history: 7d"),
        ("topic: t, history: 1d", "as_of: _kafka.timestamp"),
        ("topic: t, as_of: at, history: 1d, match_as: network", "cannot go together"),
        ("connection: c, key: '{key}', as_of: at, history: 1d", "for a lookup with 'topic'"),
    ],
)
def test_as_of_needs_a_topic_and_its_history(options, advice):
    [mistake] = mistakes(f"steps: [lookup: {{match: k, into: row, {options}}}]")
    assert advice in mistake


def test_a_test_file_gives_versions_their_timestamps(tmp_path):
    (tmp_path / "p.test.yaml").write_text("""
tables: {t: [{key: a, value: 1, timestamp: 10}, {key: a, value: 2, timestamp: 20}]}
cases: [{name: old, input: {value: {k: a, at: 15}}, outputs: [{topic: out, value: {k: a, at: 15, row: 1}}]}]
""")
    cases = load_cases(tmp_path / "p.test.yaml")
    pipeline = engine({"steps": [{"lookup": LOOKUP}]}, tables=CaseTables(cases))
    assert differences(pipeline, cases.cases[0]) == []


def test_a_live_run_and_a_backfill_give_the_same_rows(kafka, workers):
    table, source = kafka.topic(partitions=2, cleanup_policy="compact"), kafka.topic()
    steps = [{"lookup": LOOKUP | {"topic": table, "as_of": "_kafka.timestamp"}}]
    live, backfill, draw = kafka.topic(), kafka.topic(), random.Random(3)
    pipeline, producer = workers.pipeline(source, live, steps=steps), kafka.producer(linger_ms=0)
    worker, latest, expected = workers.start("run", pipeline).ready(), {}, []
    for number in range(300):
        key, at = str(draw.randrange(20)), NOW - 10 * MINUTE + number
        if draw.random() < 0.5:
            producer.produce(table, key=key, value=str(number), timestamp=at)
            producer.flush()
            latest[key] = number
        producer.produce(source, json.dumps({"k": key}), timestamp=at)
        expected.append(latest.get(key))
    producer.flush()
    worker.until(lambda: kafka.committed(pipeline.stem, source) == kafka.ends(source))
    workers.catch_up(workers.pipeline(source, backfill, steps=steps))
    for target in (live, backfill):
        assert [record.get("row") for record in kafka.records(target)] == expected


def test_a_record_whose_version_was_compacted_away_fails(kafka, workers):
    config = {"segment_ms": 100, "min_cleanable_dirty_ratio": 0}
    table, (source, target, letters) = (
        kafka.topic(cleanup_policy="compact", **config),
        (kafka.topic() for _ in range(3)),
    )
    versions = [("b", 0, 40), ("a", 1, 30), ("a", 2, 20)]
    kafka.write(table, [{"key": k, "value": str(v), "timestamp": NOW - m * MINUTE} for k, v, m in versions])
    kafka.compact(table, until=lambda: b"1" not in kafka.values(table))
    asked = [("a", 25), ("a", 15), ("b", 45), ("b", 25)]
    kafka.write(source, [json.dumps({"k": key, "at": NOW - minutes * MINUTE}) for key, minutes in asked])
    steps = [{"lookup": LOOKUP | {"topic": table}}]
    workers.catch_up(workers.pipeline(source, target, steps=steps, dead_letter={"topic": letters}))
    assert [record.get("row") for record in kafka.records(target)] == [2, None, 0]
    assert [(letter["offset"], letter["error"]) for letter in kafka.records(letters)] == [(0, LOST)]


@pytest.mark.slow
def test_a_version_that_is_compacted_away_while_the_worker_stands_still_fails_its_record(kafka, workers):
    table = kafka.topic(cleanup_policy="compact", segment_ms=100, min_cleanable_dirty_ratio=0)
    source, target, letters = (kafka.topic() for _ in range(3))
    steps = [{"lookup": LOOKUP | {"topic": table}}]
    pipeline = workers.pipeline(source, target, steps=steps, dead_letter={"topic": letters})
    kafka.write(table, [{"key": "a", "value": "30", "timestamp": NOW - 30 * MINUTE}])
    worker = workers.start("run", pipeline).ready()
    worker.process.send_signal(signal.SIGSTOP)
    time.sleep(INTERRUPTION_SECONDS)
    kafka.write(table, [{"key": "a", "value": str(ago), "timestamp": NOW - ago * MINUTE} for ago in (20, 10)])
    kafka.compact(table, until=lambda: b"20" not in kafka.values(table))
    worker.process.send_signal(signal.SIGCONT)
    kafka.write(source, [json.dumps({"k": "a", "at": NOW - ago * MINUTE}) for ago in (15, 5)])
    worker.until(lambda: kafka.committed(pipeline.stem, source) == kafka.ends(source))
    assert [record["row"] for record in kafka.records(target)] == [10]
    assert [letter["error"] for letter in kafka.records(letters)] == [LOST]
