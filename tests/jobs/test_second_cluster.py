"""Reading from one real broker and writing to another."""

import json
import signal
import threading
import time
from contextlib import closing, contextmanager

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    NewPartitions,
    ResourcePatternType,
    ResourceType,
)

from tests.servers.client import TIMEOUT, Kafka, unique
from tests.servers.kafka import local_kafka
from tests.servers.workers import Workers
from worker.kafka.offset_topics import offset_topic

pytestmark = pytest.mark.slow

WITH_ACLS = {
    "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
    "allow.everyone.if.no.acl.found": "true",
}
QUICK_RETURN = {"broker.heartbeat.interval.ms": 500, "broker.session.timeout.ms": 3000}
SHORT_TIMEOUTS = {"output_kafka__session_timeout_ms": 2000, "output_kafka__transaction_timeout_ms": 3000}


@contextmanager
def across(first, second, folder):
    with closing(Workers(first.address, folder, forks=True)) as workers:
        workers.settings["output_bootstrap_servers"] = second.address
        yield workers


def rows(numbers, **place):
    return [{"key": f"k{n}", "value": json.dumps({"n": n}), **place} for n in numbers]


def numbers(kafka, topic):
    return sorted(each["n"] for each in kafka.records(topic) if each)


def forbid_groups(kafka):
    who = ("User:ANONYMOUS", "*", AclOperation.ALL, AclPermissionType.DENY)
    rule = AclBinding(ResourceType.GROUP, "pipeline-", ResourcePatternType.PREFIXED, *who)
    kafka.admin.create_acls([rule])[rule].result(TIMEOUT)


def test_every_command_works_across_the_two(kafka, tmp_path):
    """The pipeline has no rights on any group of the first cluster."""
    second = kafka
    with (
        local_kafka(properties=WITH_ACLS) as node,
        across(first := Kafka(node.address), second, tmp_path) as workers,
    ):
        forbid_groups(first)
        db = unique("db")
        users, sites, letters = (
            first.create(f"{db}.users", 2),
            first.topic(cleanup_policy="compact"),
            unique("failed"),
        )
        first.write(users, rows(range(4)))
        first.write(sites, [{"key": "1", "value": '{"city":"Oslo"}'}])
        before = set(first.admin.list_topics(timeout=TIMEOUT).topics)

        def pipeline(*steps, compacted=False, **keys):
            lookup = {"lookup": {"topic": sites, "match": "n", "into": "site"}}
            keys |= {"steps": [lookup, *steps], "key": "keep", "headers": "keep", "name": f"pipeline-{db}"}
            output = {"topic": "{topic}", "compacted": compacted}
            return workers.pipeline({"pattern": rf"{db}\..*"}, output, dead_letter={"topic": letters}, **keys)

        file = pipeline({"filter": "6 / (n - 3) < 9"})
        worker = workers.start("run", file, "--create-topics").ready()
        worker.until(lambda: numbers(second, users) == [0, 1, 2])
        assert {"n": 1, "site": {"city": "Oslo"}} in second.records(users)
        first.write(orders := first.create(f"{db}.orders"), rows([7]))
        worker.until(
            lambda: (
                worker.series("tailrace_consumer_lag").get(("0", orders)) == 0
                and numbers(second, orders) == [7]
            )
        )
        worker.stop()

        first.write(orders, rows([8, 9]))
        file = pipeline()
        started = [workers.start(*words, file) for words in (["offsets"], ["check", "--connect"], ["replay"])]
        offsets, _, replay = [each.exits() for each in started]
        assert [orders, "0", "1", "3", "2"] in [line.split() for line in offsets.stdout.splitlines()]
        assert "1 replayed" in replay.stdout
        assert numbers(second, users) == [0, 1, 2, 3]

        workers.start("offsets", file, "--to", "latest", "--yes").exits()
        first.write(orders, rows([10]))
        second.create(compacted := f"{db}.people", cleanup_policy="compact")
        first.write(first.create(compacted), rows([20, 21]))
        workers.catch_up(file, guarantee="at-least-once")
        assert numbers(second, orders) == [7, 10]

        file = pipeline({"delete_record": {"field": "n", "value": 20}})
        receipt = json.loads(workers.start("purge", file, "--yes", "--json").exits().stdout)
        assert [each["topic"] for each in receipt["topics"] if each["keys_erased"]] == [compacted]
        made = set(first.admin.list_topics(timeout=TIMEOUT).topics) - before
        assert made == {orders, compacted}


class Feeder(threading.Thread):
    """Writes numbers to every partition that the topic has, until it is stopped."""

    def __init__(self, kafka, topic):
        super().__init__(daemon=True)
        self._producer = kafka.producer(
            enable_idempotence=True, reconnect_backoff_max_ms=200, topic_metadata_refresh_interval_ms=500
        )
        self._topic, self._stopped, self.count = topic, threading.Event(), 0

    def run(self):
        while not self._stopped.wait(0.01):
            for message in rows(range(self.count, self.count + 5)):
                self._producer.produce(self._topic, **message)
            self.count += 5

    def finish(self):
        self._stopped.set()
        self.join()
        assert self._producer.flush(TIMEOUT) == 0


def test_exactly_once_through_kills_a_pause_restarts_and_new_partitions(tmp_path):
    with (
        local_kafka(properties=QUICK_RETURN) as first_node,
        local_kafka(properties=QUICK_RETURN) as second_node,
        across(first_node, second_node, tmp_path) as workers,
    ):
        first, second = Kafka(first_node.address), Kafka(second_node.address)
        topic = first.topic(partitions=2)
        second.create(topic)
        place = {"field_adder": {"field": "place", "expression": "array(_kafka.partition, _kafka.offset)"}}
        file = workers.pipeline(topic, topic, steps=[place])
        (feeder := Feeder(first, topic)).start()

        def start(name):
            refresh = {f"{side}kafka__topic_metadata_refresh_interval_ms": 1000 for side in ("", "output_")}
            return moves_on(workers.start("run", file, instance_id=name, **SHORT_TIMEOUTS, **refresh))

        def moves_on(worker):
            before = worker.metric("tailrace_records_consumed_total")
            worker.until(lambda: worker.metric("tailrace_records_consumed_total") > before + 100)
            return worker

        def interrupt(worker, how):
            """While it has a transaction open."""
            worker.until(lambda: is_caught(worker))
            worker.process.send_signal(how)

        def is_caught(worker):
            """Lets it run for less time than a commit takes, so that it cannot slip past one."""
            worker.process.send_signal(signal.SIGCONT)
            time.sleep(0.002)
            worker.process.send_signal(signal.SIGSTOP)
            second.settle(topic, 0.1)
            return second.has_open_transaction(topic)

        for _ in range(2):
            interrupt(start("a"), signal.SIGKILL)
        old = start("a")
        interrupt(old, signal.SIGSTOP)
        new = start("b")
        old.process.send_signal(signal.SIGCONT)
        moves_on(old)

        first.admin.create_partitions([NewPartitions(topic, 3)])[topic].result(TIMEOUT)
        for node in first_node, second_node:
            node.kill()
            node.start()
            moves_on(new)
        new.until(lambda: second.committed(file.stem, offset_topic(topic)).get(2))
        feeder.finish()
        new.until(lambda: second.committed(file.stem, offset_topic(topic)) == first.ends(topic))
        old.stop(), new.stop()

        results = second.records(topic)
        assert sorted(each["n"] for each in results) == list(range(feeder.count))
        for partition, end in first.ends(topic).items():
            assert [each["place"][1] for each in results if each["place"][0] == partition] == list(range(end))
        assert len(second.read(topic, "read_uncommitted")) > len(results)
        assert not first.admin.list_consumer_groups().result(TIMEOUT).valid
