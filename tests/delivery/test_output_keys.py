"""A selective output gets a tombstone for each key that it holds, and for no other."""

import json
import random

import pytest

from tests.delivery.harness import before
from worker.delivery.message_key_set import KeySet
from worker.kafka.errors import Aborted, CannotContinue
from worker.records.errors import ServiceUnavailable

YES, NO = {"consent": True}, {"consent": False}


def selective(backend, **keys):
    source, target = backend.topic(), backend.topic(compacted=True)
    output = {"topic": target, "when": "consent", "unmatched": "erase"}
    return source, target, lambda: backend.loop(source, output, compacted=[target], **keys)


def test_its_own_writes_count_before_and_after_their_commit(backend):
    source, target, start = selective(backend)
    loop = start()
    backend.write(
        source, [("never", NO), ("never", None), ("a", YES), ("a", NO), ("a", NO), ("b", YES), (None, NO)]
    )
    loop.catch_up()
    backend.write(source, [("a", NO), ("b", None), ("b", NO), ("never", NO)])
    loop.catch_up()
    assert backend.read(target) == [("a", YES), ("a", None), ("b", YES), ("b", None)]


def test_what_others_have_committed_counts_and_what_they_aborted_does_not(backend):
    source, target, start = selective(backend)
    backend.write(target, earlier := [("old", YES), ("erased", YES), ("erased", None)])
    backend.write(target, [("aborted", YES), ("old", None)], end="abort")
    loop = start()
    backend.write(target, [("new", YES)])
    backend.write(source, [(key, NO) for key in ("old", "erased", "aborted", "new", "never")])
    loop.catch_up()
    assert backend.read(target) == [*earlier, ("new", YES), ("old", None), ("new", None)]


def test_an_open_transaction_puts_only_its_own_keys_in_doubt(backend):
    source, target, start = selective(backend)
    loop = start()
    backend.write(source, [(key, NO) for key in ("open", "behind", "never")])
    other = backend.write(target, [("open", YES)], end=None)
    backend.write(target, [("behind", YES)])
    loop.catch_up()
    other.commit()
    assert backend.read(target) == [("open", YES), ("behind", YES), ("open", None), ("behind", None)]


def test_a_tombstone_that_was_aborted_is_written_again(backend):
    source, target, start = selective(backend)
    backend.write(target, [("a", YES)])
    backend.write(source, [("a", NO)])
    loop = start()

    def abort(commit):
        loop.sink.abort()
        raise Aborted("a rebalance")

    before(loop.sink, "commit", abort)
    loop.catch_up()
    assert backend.read(target) == [("a", YES), ("a", None)]


def test_a_record_that_failed_does_not_make_its_key_held(memory):
    source, target, other, letters = memory.topic(), memory.topic(True), memory.topic(), memory.topic()
    memory.write(source, [("a", YES | {"s": "x" * 2_000_000}), ("a", NO)])
    output = {
        "topic": target,
        "when": "consent",
        "unmatched": "erase",
        "steps": [{"field_remover": {"remove": {"names": ["s"]}}}],
    }
    memory.loop(source, output, other, compacted=[target], dead_letter={"topic": letters}).catch_up()
    assert (memory.read(target), memory.read(other)) == ([], [("a", NO)])


def test_while_the_output_cannot_be_read_its_tombstones_wait(memory):
    source, target, start = selective(memory)
    memory.write(target, [("held", YES)])
    loop = start()

    def outage(call):
        raise ServiceUnavailable("no leader")

    before(memory.cluster, "topics", outage, outage)
    memory.write(source, [("new", YES), ("never", NO), ("held", NO)])
    loop.catch_up()
    assert memory.read(target) == [("held", YES), ("new", YES), ("held", None)]


def test_with_too_many_keys_it_stops_and_shows_no_key(memory):
    source, target, start = selective(memory, max_keys=1)
    memory.write(target, [("a", YES), ("b", YES)])
    memory.write(source, [("a", NO), ("never", NO)])
    with pytest.raises(CannotContinue, match="raise TAILRACE_MAX_OUTPUT_KEYS"):
        start().catch_up()
    assert memory.read(target)[2:] == []


def test_the_key_set_agrees_with_a_set():
    chance, keys, model = random.Random(1), KeySet(), set()
    for _ in range(100_000):
        key, partition, is_held = b"%d" % chance.randrange(20_000), chance.randrange(2), chance.random() < 0.5
        keys.put(key, partition, is_held)
        (model.add if is_held else model.discard)((key, partition))
    assert len(keys) == len(model)
    assert {b"%d" % n for n in range(30_000) if b"%d" % n in keys} == {key for key, _ in model}


def test_two_workers_erase_what_the_other_wrote_and_show_no_other_key(kafka, workers):
    source, target = kafka.topic(partitions=2), kafka.topic(partitions=3, cleanup_policy="compact")
    pipeline = workers.pipeline(source, {"topic": target, "when": "consent", "unmatched": "erase"})
    both = [workers.start("run", pipeline) for _ in range(2)]
    both[0].until(lambda: [len(each.series("tailrace_consumer_lag")) for each in both] == [1, 1])
    for partition, value, count in ((0, YES, 100), (1, NO, 200)):
        kafka.write(
            source,
            [{"key": f"k{n}", "value": json.dumps(value), "partition": partition} for n in range(count)],
        )
        both[0].until(lambda p=partition, c=count: kafka.committed(pipeline.stem, source).get(p) == c)
    erased = [each.key() for each in kafka.read(target) if each.value() is None]
    assert sorted(erased) == sorted(b"k%d" % n for n in range(100))


def test_a_key_in_one_output_gets_no_tombstone_in_another(memory):
    source, high, low = memory.topic(), memory.topic(compacted=True), memory.topic(compacted=True)
    outputs = [
        {"topic": name, "when": when, "unmatched": "erase"}
        for name, when in ((high, "n > 5"), (low, "n < 5"))
    ]
    for value in {"n": 9}, None:
        memory.write(source, [("a", value)])
        memory.loop(source, *outputs, compacted=[high, low]).catch_up()
    assert memory.read(high) == [("a", {"n": 9}), ("a", None)]
    assert memory.read(low) == []
