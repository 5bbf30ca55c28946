"""Feeds a group of workers while killing, freezing and scaling them, and killing brokers."""

import random
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from itertools import count

from confluent_kafka import KafkaException

from tests.chaos import job
from tests.chaos.checker import check
from tests.servers.client import Kafka, eventually
from tests.servers.workers import Workers

FAULTS = ("kill", "terminate", "freeze", "scale_up", "scale_down", "kill_broker")
WEIGHTS = (4, 2, 2, 2, 2, 1)
PARTITIONS = 6
TIMEOUT_SECONDS = 3  # Of both sessions and transactions.


class Storm:
    def __init__(self, brokers, folder, seed, guarantee="exactly-once"):
        self.brokers = brokers
        self.kafka = Kafka(",".join(broker.address for broker in brokers))
        self.chance = random.Random(seed)
        self.workers = Workers(self.kafka.address, folder)
        self.workers.settings |= {
            "guarantee": guarantee,
            "kafka__session_timeout_ms": TIMEOUT_SECONDS * 1000,
            "kafka__transaction_timeout_ms": TIMEOUT_SECONDS * 1000,
        }
        # The compacted topic keeps every version for longer than the run, so that all can be checked.
        configs = {"latest": {"cleanup_policy": "compact", "min_compaction_lag_ms": 86_400_000}}
        self.topics = {
            name: self.kafka.topic(name, PARTITIONS, len(brokers), **configs.get(name, {}))
            for name in ("input", *job.OUTPUTS)
        }
        self.pipeline = job.pipeline(self.workers, self.topics)
        self.running = {}
        self.names = count()
        self.faults = Counter()

    def plan(self, faults):
        """Every kind comes at least once."""
        return [*FAULTS, *self.chance.choices(FAULTS, WEIGHTS, k=faults)][:faults]

    def run(self, faults, records, report=lambda text: None):
        share = -(-records // len(faults))
        with closing(self.workers), ThreadPoolExecutor(1) as feeder:
            for _ in range(3):
                self.start(next(self.names))
            for number, fault in enumerate(faults):
                before = self.committed()
                fed = feeder.submit(self.feed, range(number * share, (number + 1) * share))
                # A fault is worth most when records are in flight.
                self.wait_for(before + 1)
                time.sleep(self.chance.random() / 20)
                getattr(self, fault)()
                fed.result()
                self.faults[fault] += 1
                report(f"{number + 1:4} {fault:12} {self.committed():12,} committed")
            self.wait_for(share * len(faults))
            for worker in self.running.values():
                worker.stop()
        return check(self.kafka, self.topics)

    def wait_for(self, records):
        try:
            eventually(lambda: self.committed() >= records, 240)
        except AssertionError as stall:
            for worker in self.running.values():
                stall.add_note("\n".join(map(str, [each for each in worker.logs() if "reason" in each][-5:])))
            raise

    def feed(self, numbers):
        events = map(job.event, numbers)
        self.kafka.write(self.topics["input"], ({"key": key, "value": value} for key, value in events))

    def committed(self):
        for worker in self.running.values():
            assert worker.process.poll() is None, f"A worker has ended by itself:\n{worker.stderr[-3000:]}"
        while True:
            with suppress(KafkaException):
                return sum(self.kafka.committed(self.pipeline.stem, self.topics["input"]).values())
            time.sleep(0.2)

    def start(self, name):
        # Every other worker has a stable name, as in a StatefulSet.
        self.running[name] = self.workers.start(
            "run", self.pipeline, instance_id=f"pod-{name}" if name % 2 else None
        )

    def victim(self):
        """One that has started, if there is any."""
        started = [name for name, worker in self.running.items() if worker.logs("assigned")]
        return self.chance.choice(started or list(self.running))

    def kill(self):
        self.running[name := self.victim()].kill()
        self.start(name)

    def terminate(self):
        self.running[name := self.victim()].stop()
        self.start(name)

    def freeze(self):
        process = self.running[self.victim()].process
        process.send_signal(signal.SIGSTOP)
        time.sleep(TIMEOUT_SECONDS + 2)
        process.send_signal(signal.SIGCONT)

    def scale_up(self):
        if len(self.running) > 3:
            self.scale_down()
        self.start(next(self.names))

    def scale_down(self):
        if len(self.running) < 3:
            self.start(next(self.names))
        self.running.pop(self.victim()).stop()

    def kill_broker(self):
        eventually(self.is_replicated, 180)
        broker = self.chance.choice(self.brokers)
        broker.kill()
        time.sleep(self.chance.uniform(1, 5))
        broker.start()

    def is_replicated(self):
        """With a second broker behind, killing one would test Kafka's durability and not ours."""
        with suppress(KafkaException):
            topics = self.kafka.admin.list_topics(timeout=5).topics.values()
            return all(
                len(each.isrs) == len(each.replicas) for topic in topics for each in topic.partitions.values()
            )
