"""Asks for one subject's erasure at a time, and repeats its purge until that exits 0."""

import random
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from threading import Event

from tests.chaos import job
from tests.chaos.erasures import Request

LONGEST_PURGE_SECONDS = 300
KILLED_SHARE = 0.2


class Purger:
    """`start(route, *arguments)` starts a purge, and `fault_mark()` changes while any fault goes on."""

    def __init__(self, kafka, topic, feeder, start, fault_mark, seed):
        self.requests, self.started, self.counts = [], [], Counter()
        self._topic, self._feeder, self._start, self._fault_mark = topic, feeder, start, fault_mark
        self._producer = kafka.producer(enable_idempotence=True, reconnect_backoff_max_ms=500)
        self._chance = random.Random(seed)
        self._people = self._chance.sample(range(job.PEOPLE), job.PEOPLE // 2)
        self._pool, self._task, self._closed = ThreadPoolExecutor(1), None, Event()

    def is_idle(self):
        """Raises what the last erasure has raised."""
        return self._task is None or (self._task.done() and not self._task.result())

    def ask(self, committed, within):
        """Sends a request within so many seconds, unless one is still open."""
        if self.is_idle() and self._people:
            self._task = self._pool.submit(self._erase, job.person(self._people.pop()), committed, within)

    def close(self):
        self._closed.set()
        for purge in self.started:
            purge.kill()
        self._pool.shutdown()

    def _erase(self, subject, committed, within):
        time.sleep(self._chance.uniform(0, within))
        errors = []
        self._producer.produce(self._topic, b"{}", subject, on_delivery=lambda error, _: errors.append(error))
        assert (self._producer.flush(180), errors) == (0, [None])
        self.requests.append(request := Request(subject, committed, self._feeder.begun))
        while not (request.receipt or self._closed.is_set()):
            request.receipt = self._purge(subject)

    def _purge(self, subject):
        """Gives the receipt, if the purge exits 0."""
        before, is_doomed = self._fault_mark(), self._chance.random() < KILLED_SHARE
        purge = self._start(self._chance.randrange(6), "--yes", "--json", "--subject", subject.decode())
        self.started.append(purge)
        try:
            status = purge.process.wait(self._chance.uniform(1, 12) if is_doomed else LONGEST_PURGE_SECONDS)
        except subprocess.TimeoutExpired:
            purge.kill()
            assert is_doomed, f"A purge hangs:\n{purge.stderr[-3000:]}"
            self.counts["killed"] += 1
            return None
        has_crashed = status not in (0, 1) or "Traceback" in purge.stderr
        assert not has_crashed or self._closed.is_set(), f"A purge exited {status}:\n{purge.stderr[-3000:]}"
        self.counts["failed" if status else "succeeded"] += 1
        self.counts["succeeded_under_faults"] += not status and self._fault_mark() != before
        return None if status else purge.stdout
