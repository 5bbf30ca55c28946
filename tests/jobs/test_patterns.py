"""`input.pattern` and `{name}` outputs, on a real broker."""

import json
import random
import time
from collections import Counter
from pathlib import Path

import pytest
from confluent_kafka import OFFSET_BEGINNING, TopicPartition
from confluent_kafka.admin import ConfigResource, NewTopic

from tests.servers.client import TIMEOUT, eventually, unique


@pytest.fixture
def db():
    """A prefix for the test's topics."""
    return unique("db")


def tables(db, **keys):
    return {"pattern": rf"{db}\.(?<table>.+)", **keys}


def rows(*numbers):
    return [{"key": f"k{n}", "value": json.dumps({"n": n})} for n in numbers]


def numbers(kafka, topic):
    exists = topic in kafka.admin.list_topics(timeout=TIMEOUT).topics
    return sorted(each["n"] for each in kafka.records(topic) if each) if exists else None


def config(kafka, topic):
    [answer] = kafka.admin.describe_configs([ConfigResource("topic", topic)]).values()
    return {name: entry.value for name, entry in answer.result(TIMEOUT).items()}


def test_topics_come_and_go_while_it_runs(kafka, workers, db):
    kafka.write(kafka.create(f"{db}.old"), rows(1))
    # The outputs and the dead letters match the pattern too.
    file = workers.pipeline(
        tables(db, start="latest"),
        {"topic": f"{db}.clean.{{table}}", "when": "n > 0", "unmatched": "erase"},
        dead_letter={"topic": f"{db}.failed"},
    )
    worker = workers.start("run", file, "--create-topics").ready()
    kafka.write(f"{db}.old", rows(2))

    kafka.create(f"{db}.new", 2, cleanup_policy="compact")
    kafka.write(f"{db}.new", [*rows(3, 4), {"key": "k3", "value": '{"n":0}'}, *rows(0)])
    worker.until(lambda: numbers(kafka, f"{db}.clean.new") == [3, 4], seconds=30)
    worker.until(lambda: None in kafka.values(f"{db}.clean.new"))
    assert [each.key() for each in kafka.read(f"{db}.clean.new") if each.value() is None] == [b"k3"]
    assert config(kafka, f"{db}.clean.new")["cleanup.policy"] == "compact"
    assert config(kafka, f"{db}.clean.old")["cleanup.policy"] == "delete"
    assert len(kafka.partitions(f"{db}.clean.new")) == 2
    assert numbers(kafka, f"{db}.clean.old") == [2]
    lag = worker.until(lambda: len(series := worker.series("tailrace_consumer_lag")) == 3 and series)
    assert {topic for _, topic in lag} == {f"{db}.old", f"{db}.new"}

    kafka.delete(f"{db}.new", f"{db}.clean.new")
    worker.until(lambda: any(each["deleted"] for each in worker.logs("topics have changed")))
    kafka.write(f"{db}.old", rows(5))
    worker.until(lambda: numbers(kafka, f"{db}.clean.old") == [2, 5])

    kafka.delete(f"{db}.old")
    kafka.write(kafka.create(f"{db}.old"), rows(6, 7, 8, 9))
    worker.until(lambda: numbers(kafka, f"{db}.clean.old") == [2, 5, 6, 7, 8, 9])
    worker.stop()

    kafka.write(kafka.create(f"{db}.meanwhile"), rows(10))
    workers.catch_up(file, "--create-topics")
    assert numbers(kafka, f"{db}.clean.meanwhile") == [10]
    assert numbers(kafka, f"{db}.clean.old") == [2, 5, 6, 7, 8, 9]


def test_it_waits_for_a_first_topic_and_a_missing_output_loses_nothing(kafka, workers, db):
    file = workers.pipeline(tables(db, start="latest"), f"clean-{db}.{{table}}")
    assert workers.catch_up(file).logs("no topic matches yet")
    worker = workers.start("run", file).ready()
    kafka.write(kafka.create(f"{db}.users"), rows(1, 2))
    assert f"topic clean-{db}.users does not exist" in worker.exits(1).stderr
    kafka.create(f"clean-{db}.users")
    workers.catch_up(file)
    assert numbers(kafka, f"clean-{db}.users") == [1, 2]


def test_an_output_that_cannot_be_named_stops_it_unless_nothing_goes_there(kafka, workers, db):
    kafka.write(kafka.create(long := f"{db}.{'x' * 230}"), rows(1))
    template = f"a-long-prefix-{db}.{{table}}"
    stopped = workers.catch_up(workers.pipeline(tables(db), template), "--create-topics", status=1)
    assert "cannot be a topic's name" in stopped.stderr
    workers.catch_up(workers.pipeline(tables(db), {"topic": template, "when": f"_kafka.topic != '{long}'"}))


def test_the_other_commands(kafka, workers, db):
    for table in "ab":
        kafka.write(kafka.create(f"{db}.{table}", cleanup_policy="compact"), rows(1, 2))
    output = f"clean-{db}.{{table}}"
    file = workers.pipeline(tables(db), output)
    assert f"clean-{db}.a, clean-{db}.b does not" in workers.start("check", "--connect", file).exits(1).stderr
    workers.catch_up(file, "--create-topics")
    commands = [("check", "--connect"), ("offsets",), ("preview", "--from-topic", "9", "--json")]
    _, offsets, preview = [each.exits() for each in [workers.start(*words, file) for words in commands]]
    assert [line.split() for line in offsets.stdout.splitlines()[1:]] == [
        [f"{db}.{table}", "0", "2", "2", "0"] for table in "ab"
    ]
    shown = Counter(json.loads(line)["topic"] for line in preview.stdout.splitlines())
    assert shown == {f"clean-{db}.a": 2, f"clean-{db}.b": 2}

    kafka.create(f"{db}.unread")
    steps = [{"delete_record": {"field": "n", "value": 1}}]
    workers.pipeline(tables(db), output, name=file.stem, steps=steps, key="keep", headers="keep")
    receipt = json.loads(workers.start("purge", file, "--yes", "--json").exits().stdout)
    assert {each["topic"]: each["keys_erased"] for each in receipt["topics"]} == {
        f"clean-{db}.a": 1,
        f"clean-{db}.b": 1,
    }


def test_replay_sends_each_record_to_the_output_of_its_topic(kafka, workers, db):
    for number, table in enumerate("ab"):
        kafka.write(kafka.create(f"{db}.{table}"), rows(number))
    parts, letters = (tables(db), f"clean-{db}.{{table}}"), {"topic": f"{db}.failed"}
    failing = [{"filter": "1 / (n - n) > 0"}]
    file = workers.pipeline(*parts, steps=failing, dead_letter=letters)
    workers.catch_up(file, "--create-topics")
    workers.pipeline(*parts, name=file.stem, dead_letter=letters)
    assert "2 replayed" in workers.start("replay", file).exits().stdout
    assert [numbers(kafka, f"clean-{db}.{table}") for table in "ab"] == [[0], [1]]


def peak_mib(worker):
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


@pytest.mark.slow
@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="It reads the memory in use from /proc.")
@pytest.mark.unforked
def test_kills_during_explode_over_200_topics(kafka, workers, db):
    inputs = [f"{db}.t{n}" for n in range(200)]
    outputs = [f"clean-{name}" for name in inputs]
    for made in kafka.admin.create_topics([NewTopic(name, 1, 1) for name in inputs + outputs]).values():
        made.result(2 * TIMEOUT)
    batches, size = 0, 25
    producer = kafka.producer(enable_idempotence=True)

    def feed():
        nonlocal batches
        for batch in range(batches, batches + 14):
            value = json.dumps({"n": list(range(batch * size, (batch + 1) * size))})
            for name in inputs:
                producer.produce(name, value)
            batches += 1
        assert producer.flush(2 * TIMEOUT) == 0

    file = workers.pipeline(
        tables(db), "clean-{topic}", steps=[{"explode": {"field": "n"}}], batch={"max_records": 400}
    )
    settings, chance, peaks = {"instance_id": "one", "kafka__group_instance_id": "one"}, random.Random(1), []
    while len(peaks) < 3:
        feed()
        worker = workers.start("run", file, **settings)
        worker.until(lambda: worker.metric("tailrace_records_consumed_total"))  # noqa: B023
        time.sleep(chance.random() / 10)
        if worker.metric("tailrace_consumer_lag") > 0:  # A kill counts only if there was work left.
            peaks.append(peak_mib(worker))
        worker.kill()
    worker = workers.start("run", file, **settings)
    worker.until(lambda: len(lag := worker.series("tailrace_consumer_lag")) == 200 and not any(lag.values()))
    assert max(*peaks, peak_mib(worker)) < 512
    worker.stop()

    found, consumer = {name: [] for name in outputs}, kafka.consumer(enable_partition_eof=True)
    eventually(lambda: not any(map(kafka.has_open_transaction, outputs[::20])))
    consumer.assign([TopicPartition(name, 0, OFFSET_BEGINNING) for name in outputs])
    unfinished = set(outputs)
    while unfinished:
        for message in consumer.consume(10_000, 0.1):
            if message.error():
                unfinished.discard(message.topic())
            else:
                found[message.topic()].append(json.loads(message.value())["n"])
    consumer.close()
    kafka.delete(*inputs, *outputs)
    assert [name for name in outputs if found[name] != list(range(batches * size))] == []
