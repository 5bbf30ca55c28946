"""Feeds a group of workers through rounds of faults. After each round they must catch up by themselves."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

from confluent_kafka import KafkaException

from tests.chaos import job, state
from tests.chaos.checker import check
from tests.chaos.faults import choose, possible_faults
from tests.chaos.fleet import TIMEOUT_SECONDS, Fleet
from tests.servers.api import api
from tests.servers.proxy import Proxy
from tests.servers.workers import Workers

PARTITIONS = 6
STALL_SECONDS = 90
FEED_SECONDS = 2  # A round's records arrive over this long, and its faults begin within it.
LAST_RECORDS = 100  # Of each round. They come after its faults, to prove that every partition moves again.


class Stall(AssertionError):
    pass


class Storm:
    """`inputs` and `outputs` are clusters, and may be the same one. `settings` go to every worker."""

    def __init__(self, inputs, outputs, folder, scenario, settings=None):
        self.inputs, self.outputs, self.scenario = inputs, outputs, scenario
        self.chance = random.Random(scenario.seed)
        self.workers = Workers(inputs.kafka.address, folder)
        client = "kafka" if inputs is outputs else "output_kafka"
        self.workers.settings |= {
            "guarantee": scenario.guarantee,
            "log_level": "debug",
            "wrapping_secret": job.WRAPPING_SECRET,
            f"{client}__session_timeout_ms": TIMEOUT_SECONDS * 1000,
            f"{client}__heartbeat_interval_ms": 300,
            f"{client}__transaction_timeout_ms": TIMEOUT_SECONDS * 1000,
            **(settings or {}),
        }
        # A compacted topic keeps every version for longer than the run, so that all can be checked.
        compacted = {"cleanup_policy": "compact", "min_compaction_lag_ms": 86_400_000}
        self.topics = {"input": inputs.topic("input", PARTITIONS)}
        for name in job.OUTPUTS:
            self.topics[name] = outputs.topic(name, 3, **(compacted if name == "latest" else {}))
        if scenario.encryption:
            self.topics["keys"] = outputs.topic("keys", 1, **compacted)
        with_state = ()
        if scenario.state:
            # It is compacted during the run, so that workers restore from what compaction has left.
            compacting = {"cleanup_policy": "compact", "segment_ms": 10_000, "min_cleanable_dirty_ratio": 0.1}
            self.topics["state"] = outputs.topic("state", 3, **compacting)
            self.topics["windows"] = outputs.topic("windows", 3)
            with_state = state.steps(scenario), [state.output(self.topics["windows"], scenario)]
        self.pipeline = job.pipeline(self.workers, self.topics, scenario, *with_state)
        self.fleet = Fleet(self._launch)
        self.faults = Counter()
        self.fed = 0
        self.longest_recovery = 0.0
        self._lookup = None
        self._producer = inputs.kafka.producer(
            enable_idempotence=True,
            delivery_report_only_error=True,
            linger_ms=20,
            reconnect_backoff_max_ms=500,
        )

    def run(self, faults, records, *, kinds=None, report=lambda text: None, is_over=lambda: False):
        """`kinds` limits the kinds of fault. `is_over()` ends the run early, after a whole round."""
        with ExitStack() as stack:
            if self.scenario.lookup:
                self._serve_lookup(stack)
            stack.enter_context(closing(self.workers))
            for _ in range(3 if self.scenario.workers == 1 else 2):
                self.fleet.start()
            self._wait_for("a start", self.fleet.are_ready)
            while (left := faults - self.faults.total()) and not is_over():
                possible = [each for each in self._possible() if not kinds or each.kind in kinds]
                chosen = choose(possible, min(left, self.scenario.overlap), self.chance, self.faults)
                report(", ".join(f"{each.kind} ({each.target})" for each in chosen))
                recovery = self._round(chosen, (records - self.fed) * len(chosen) // left)
                report(f"{self.faults.total()} faults, {self.fed:,} records, caught up in {recovery:.1f} s")
            for worker in self.fleet.running.values():
                worker.stop()
            if (
                self.scenario.state
            ):  # Windows close after the commit of their records, which a stop may prevent.
                self.fleet.started.append(self._launch(0, "--until-caught-up").exits())
        logs = (worker.stdout + worker.stderr for worker in self.fleet.started)
        return check(self.inputs.kafka, self.outputs.kafka, self.topics, self.scenario, logs)

    def _possible(self):
        clusters = {"input_": self.inputs, "output_": self.outputs}
        clusters = {"": self.inputs} if self.inputs is self.outputs else clusters
        return possible_faults(self.fleet, clusters, self._lookup, self.scenario)

    def _round(self, faults, records):
        def inflict(fault, chance):
            time.sleep(chance.random() * FEED_SECONDS * 0.75)
            fault.inflict(chance)

        before = self.fed
        with ThreadPoolExecutor(len(faults) + 1) as pool:
            tasks = [pool.submit(self._feed, records - LAST_RECORDS, FEED_SECONDS)]
            # A fault is worth most when records are in flight.
            self._wait_for("a first commit", lambda: self._committed() > before)
            tasks += [pool.submit(inflict, each, random.Random(self.chance.random())) for each in faults]
        for task in tasks:
            task.result()
        self.faults.update(each.kind for each in faults)
        self._feed(LAST_RECORDS, 0)
        healed = time.monotonic()
        self._wait_for("the last commit", lambda: self._committed() == self.fed)
        self._wait_for("readiness", self.fleet.are_ready)
        recovery = time.monotonic() - healed
        self.longest_recovery = max(self.longest_recovery, recovery)
        return recovery

    def _wait_for(self, what, condition):
        deadline = time.monotonic() + STALL_SECONDS
        while not condition():
            self.fleet.require_alive()
            if time.monotonic() > deadline:
                probes = {number: worker.get("/readyz") for number, worker in self.fleet.running.items()}
                self.fleet.dump_stacks()
                raise Stall(f"No sign of {what}, with {self._committed()} of {self.fed} committed: {probes}")
            time.sleep(0.15)

    def _feed(self, records, seconds):
        errors, topic, began = [], self.topics["input"], time.monotonic()
        produce, note = self._producer.produce, lambda error, _: errors.append(error)
        for done, number in enumerate(range(self.fed, self.fed + records)):
            if done % 500 == 0:
                time.sleep(max(0, began + seconds * done / records - time.monotonic()))
                while len(self._producer) > 90_000:
                    self._producer.poll(0.05)
            if self.scenario.state:
                key, value, timestamp = state.event(number, self.scenario)
                produce(topic, value, key, on_delivery=note, timestamp=timestamp)
            else:
                key, value = job.event(number, self.scenario)
                produce(topic, value, key, on_delivery=note)
        assert self._producer.flush(180) == 0
        assert not any(errors)
        self.fed += records

    def _committed(self):
        topic = ("" if self.inputs is self.outputs else "tailrace-offsets.") + self.topics["input"]
        with suppress(KafkaException):
            return sum(self.outputs.kafka.committed(self.pipeline.stem, topic).values())
        return -1

    def _serve_lookup(self, stack):
        server = stack.enter_context(api(job.site))
        self._lookup = stack.enter_context(closing(Proxy(server.port)))
        self.workers.settings |= {
            "connections__sites": f"http://{self._lookup.address}",
            "connection_headers__sites": f"Authorization: Bearer {job.CANARY}",
        }

    def _launch(self, number, *flags):
        is_second = self.inputs is not self.outputs
        return self.workers.start(
            *("run", self.pipeline, "--workers", str(self.scenario.workers), *flags),
            bootstrap_servers=self.inputs.address_for(number),
            output_bootstrap_servers=self.outputs.address_for(number) if is_second else None,
            # Every other worker has a stable name, as in a StatefulSet.
            instance_id=f"pod-{number}" if number % 2 else None,
        )
