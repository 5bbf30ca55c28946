"""Feeds a group of workers through rounds of faults. After each round they must catch up by themselves."""

import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress

from confluent_kafka import KafkaException

from tests.chaos import job, state
from tests.chaos.checker import check
from tests.chaos.faults import choose, possible_faults
from tests.chaos.feeder import Feeder
from tests.chaos.fleet import TIMEOUT_SECONDS, Fleet
from tests.chaos.purger import LONGEST_PURGE_SECONDS, Purger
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
        # A compacted topic keeps every version, also of records that are a day old, so that all can be checked.
        compacted = {"cleanup_policy": "compact", "min_compaction_lag_ms": 30 * 86_400_000}
        self.topics = {"input": inputs.topic("input", PARTITIONS)}
        for name in job.OUTPUTS:
            self.topics[name] = outputs.topic(name, 3, **(compacted if name == "latest" else {}))
        if scenario.encryption:
            self.topics["keys"] = outputs.topic("keys", 1, **compacted)
        if scenario.wait:
            self.topics["lots"] = inputs.topic("lots", 3, **compacted)
        if scenario.purge:
            self.topics["erasures"] = inputs.topic("erasures", 1, **compacted)
            self.topics["people"] = outputs.topic("people", 3, **compacted)
            self.topics["people_keys"] = outputs.topic("people-keys", 1, **compacted)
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
        self.feeder = Feeder(inputs.kafka, self.topics, scenario)
        self.purger = Purger(
            inputs.kafka,
            self.topics.get("erasures"),
            self.feeder,
            self._purge,
            self._fault_mark,
            scenario.seed,
        )
        self.longest_recovery = 0.0
        self.seconds = Counter()  # What each phase has taken in all.
        self._begun, self._ended = [], []  # Faults.
        self._lookup = None

    @property
    def fed(self):
        return self.feeder.fed

    def run(self, faults, records, *, kinds=None, report=lambda text: None, is_over=lambda: False):
        """`kinds` limits the kinds of fault. `is_over()` ends the run early, after a whole round."""
        with ExitStack() as stack:
            if self.scenario.lookup:
                self._serve_lookup(stack)
            stack.enter_context(closing(self.workers))
            stack.enter_context(closing(self.purger))
            for _ in range(3 if self.scenario.workers == 1 else 2):
                self.fleet.start()
            self._wait_for("a start", self.fleet.are_ready)
            while (left := faults - self.faults.total()) and not is_over():
                possible = [each for each in self._possible() if not kinds or each.kind in kinds]
                chosen = choose(possible, min(left, self.scenario.overlap), self.chance, self.faults)
                report(", ".join(f"{each.kind} ({each.target})" for each in chosen))
                recovery = self._round(chosen, (records - self.fed) * len(chosen) // left)
                report(f"{self.faults.total()} faults, {self.fed:,} records, caught up in {recovery:.1f} s")
            self._wait_for("the last purge", self.purger.is_idle, LONGEST_PURGE_SECONDS)
            for worker in self.fleet.running.values():
                worker.stop()
            # Windows close after the commit of their records, which a stop may prevent.
            if self.scenario.state:
                self.fleet.started.append(self._launch(0, "--until-caught-up").exits())
        report("checking")
        logs = (each.stdout + each.stderr for each in (*self.fleet.started, *self.purger.started))
        inputs, outputs = self.inputs.kafka, self.outputs.kafka
        self.topics |= job.computed_topics(self.topics, outputs.admin.list_topics(timeout=60).topics)
        with self._timed("the check"):
            return check(inputs, outputs, self.topics, self.scenario, logs, self.purger.requests)

    def _possible(self):
        clusters = {"input_": self.inputs, "output_": self.outputs}
        clusters = {"": self.inputs} if self.inputs is self.outputs else clusters
        return possible_faults(self.fleet, clusters, self._lookup, self.scenario)

    def _round(self, faults, records):
        def inflict(fault, chance):
            time.sleep(chance.random() * FEED_SECONDS * 0.75)
            self._begun.append(fault)
            fault.inflict(chance)
            self._ended.append(fault)

        before = self.fed
        with self._timed("faults"), ThreadPoolExecutor(len(faults) + 1) as pool:
            if self.scenario.purge:
                self.purger.ask(before, FEED_SECONDS)
            tasks = [pool.submit(self.feeder.feed, records - LAST_RECORDS, FEED_SECONDS)]
            # A fault is worth most when records are in flight.
            self._wait_for("a first commit", lambda: self._committed() > before)
            tasks += [pool.submit(inflict, each, random.Random(self.chance.random())) for each in faults]
        for task in tasks:
            task.result()
        self.faults.update(each.kind for each in faults)
        self.feeder.feed(LAST_RECORDS, 0)
        healed = time.monotonic()
        self._wait_for("the last commit", lambda: self._committed() == self.fed)
        self._wait_for("readiness", self.fleet.are_ready)
        recovery = time.monotonic() - healed
        self.longest_recovery = max(self.longest_recovery, recovery)
        return recovery

    def _fault_mark(self):
        """Two marks differ if any fault went on between them."""
        return len(self._ended) if len(self._ended) == len(self._begun) else object()

    @contextmanager
    def _timed(self, phase):
        began, nested = time.monotonic(), self.seconds.total()
        yield
        self.seconds[phase] += time.monotonic() - began - (self.seconds.total() - nested)

    def _wait_for(self, what, condition, seconds=STALL_SECONDS):
        deadline = time.monotonic() + seconds
        with self._timed(what):
            while not condition():
                self.fleet.require_alive()
                if time.monotonic() > deadline:
                    probes = {number: worker.get("/readyz") for number, worker in self.fleet.running.items()}
                    self.fleet.dump_stacks()
                    raise Stall(
                        f"No sign of {what}, with {self._committed()} of {self.fed} committed: {probes}"
                    )
                time.sleep(0.15)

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
        flags += ("--create-topics",) * self.scenario.computed
        arguments = "run", self.pipeline, "--workers", str(self.scenario.workers), *flags
        # Every other worker has a stable name, as in a StatefulSet.
        return self._start(number, *arguments, instance_id=f"pod-{number}" if number % 2 else None)

    def _purge(self, number, *flags):
        return self._start(number, "purge", self.pipeline, *flags)

    def _start(self, number, *arguments, **settings):
        is_second = self.inputs is not self.outputs
        return self.workers.start(
            *arguments,
            bootstrap_servers=self.inputs.address_for(number),
            output_bootstrap_servers=self.outputs.address_for(number) if is_second else None,
            **settings,
        )
