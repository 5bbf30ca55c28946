"""Erasure requests from a topic or a file, through the command."""

import json
from itertools import count
from signal import SIGCONT, SIGSTOP

from confluent_kafka import TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from tests.servers.client import EAGER_COMPACTION, eventually, unique


def erasing(workers, source, target, **values_from):
    steps = [{"delete_record": {"field": "id", "values_from": values_from}}]
    return workers.pipeline(source, target, steps=steps, key="keep", headers="keep")


class Stream:
    """A pipeline whose input has two partitions."""

    def __init__(self, kafka, workers, **values_from):
        self.kafka, self.source, self.target = kafka, kafka.topic(partitions=2), kafka.topic()
        self.pipeline, self._marks = erasing(workers, self.source, self.target, **values_from), count()

    def send(self, *ids):
        """Gives a test of whether they have all been processed."""
        mark = f"mark-{next(self._marks)}"
        records = [json.dumps({"id": each}) for each in (*ids, mark)]
        self.kafka.write(self.source, [{"value": each, "partition": n} for n in (0, 1) for each in records])
        return lambda: self.kafka.records(self.target).count({"id": mark}) == 2

    def left(self):
        return {each["id"] for each in self.kafka.records(self.target) if "mark" not in str(each["id"])}


def test_a_request_counts_at_once_and_across_a_rebalance_and_a_restart(kafka, workers):
    requests = kafka.topic(partitions=2, cleanup_policy="compact")
    stream = Stream(kafka, workers, topic=requests)
    first = workers.start("run", stream.pipeline).ready()
    for n in range(5):
        kafka.write(requests, [{"key": str(n), "value": [b"\xff", None][n % 2]}])
        first.until(stream.send(n, str(n), float(n), "stays"))
    second = workers.start("run", stream.pipeline).ready()
    kafka.write(requests, [{"key": "late", "value": "{}"}])
    done = stream.send(0, "late")
    first.stop()
    second.until(done)
    assert second.metric("tailrace_lookup_table_rows") == 6
    second.stop()
    stream.send(1, "late", "also")
    workers.catch_up(stream.pipeline)
    assert stream.left() == {"stays", "also"}


def test_it_waits_for_a_topic_that_is_missing_and_forgets_nothing_when_it_is_made_anew(kafka, workers):
    stream = Stream(kafka, workers, topic=(requests := unique("requests")))
    assert "does not exist" in workers.start("check", stream.pipeline, "--connect").exits(1).stderr
    worker = workers.start("run", stream.pipeline)
    worker.until(lambda: worker.logs("waiting"))
    kafka.write(kafka.create(requests), [{"key": "a"}, {"key": "z"}])
    worker.until(stream.send("a", "first"))
    assert worker.logs("retention will delete")

    waits = len(worker.logs("waiting"))
    kafka.delete(requests)
    done = stream.send("a", "b", "second")
    worker.until(lambda: len(worker.logs("waiting")) > waits)
    assert (worker.get("/readyz")[0], stream.left()) == (503, {"first"})
    worker.process.send_signal(SIGSTOP)
    kafka.write(kafka.create(requests), [{"key": "b"}])
    worker.process.send_signal(SIGCONT)
    worker.until(done)
    assert stream.left() == {"first", "second"}


def test_a_topic_that_has_lost_requests_or_has_no_readable_key_is_refused(kafka, workers):
    requests = kafka.topic()
    pipeline = erasing(workers, kafka.topic(), kafka.topic(), topic=requests)
    kafka.write(requests, ['{"id":"a"}'])
    assert "has no key" in workers.start("check", pipeline, "--connect").exits(1).stderr
    kafka.delete_before(TopicPartition(requests, 0, 1))
    assert "lost its oldest messages" in workers.catch_up(pipeline, status=1).stderr
    workers.catch_up(pipeline, accept_data_loss=True)


def test_a_file_is_followed_and_the_worker_waits_while_it_is_gone(kafka, workers):
    (file := workers.folder / "ids.txt").write_text("a\n")
    stream = Stream(kafka, workers, file="ids.txt")
    worker = workers.start("run", stream.pipeline).ready()
    file.write_text("a\nb\n")
    worker.until(stream.send("a", "b", "first"))
    file.unlink()
    done = stream.send("a", "c", "second")
    worker.until(lambda: worker.logs("waiting"))
    assert stream.left() == {"first"}
    file.write_text("a\nb\nc\n")
    worker.until(done)
    assert stream.left() == {"first", "second"}


def test_a_request_with_a_null_value_or_no_key_is_not_forgotten_in_silence(kafka, workers):
    requests, target = kafka.topic(), kafka.topic(cleanup_policy="compact")
    pipeline = erasing(workers, source := kafka.topic(), target, topic=requests)
    kafka.write(source, [{"key": each, "value": json.dumps({"id": each})} for each in "ab"])
    worker = workers.start("run", pipeline)
    worker.until(lambda: len(kafka.records(target)) == 2)

    def faults():
        series = worker.series("tailrace_erasure_requests_faulty")
        return {fault: count for (fault, _), count in series.items() if count}

    kafka.write(requests, [{"key": "a", "value": None}, "b"])
    worker.until(lambda: faults() == {"null_value": 1, "no_key": 1})
    report = " ".join(workers.start("purge", pipeline, "--yes").exits(1).stdout.split())
    assert "with a null value, which compaction removes (1)" in report
    assert "without a key (1)" in report
    assert kafka.records(target)[2:] == [None]

    kafka.write(requests, [{"key": each, "value": "{}"} for each in "ab"])
    worker.until(lambda: faults() == {"no_key": 1})
    settings = [
        ConfigEntry(name.replace("_", "."), str(value), incremental_operation=AlterConfigOpType.SET)
        for name, value in EAGER_COMPACTION.items()
    ]
    [change] = kafka.admin.incremental_alter_configs(
        [ConfigResource("topic", requests, incremental_configs=settings)]
    ).values()
    change.result()

    def is_compacted():
        kafka.write(requests, [{"key": "b", "value": "{}"}])
        return all(message.key() for message in kafka.read(requests))

    eventually(is_compacted)
    workers.start("purge", pipeline, "--yes").exits(0)


def test_a_purge_does_not_succeed_while_a_request_is_unreadable(kafka, workers):
    requests, target = (kafka.topic(cleanup_policy="compact") for _ in range(2))
    pipeline = erasing(workers, source := kafka.topic(), target, topic=requests)
    kafka.write(source, [{"key": each, "value": json.dumps({"id": each})} for each in "ab"])
    workers.catch_up(pipeline)
    unreadable = '{"customer":"b","reason":"asked"}'
    kafka.write(requests, [{"key": key, "value": "{}"} for key in ("a", unreadable)])
    (purge := workers.start("purge", pipeline, "--yes")).exits(1)
    assert "has requests whose key is unreadable (1)" in " ".join(purge.stdout.split())
    assert kafka.records(target) == [{"id": "a"}, {"id": "b"}, None]

    kafka.write(requests, [{"key": "b", "value": "{}"}, {"key": unreadable, "value": None}])
    workers.start("purge", pipeline, "--yes").exits(0)
    assert kafka.records(target)[3:] == [None]
