"""Audits a sample of what a worker writes, in a fixed share of its time, and counts and logs the findings."""

import random
import re
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from confluent_kafka import Message

from worker.authoring.stopped_rules import RuleWatch
from worker.authoring.written_messages import Leak, MessageAudit
from worker.engine.batch import Emitted, Headers, Outcome
from worker.engine.engine import Engine
from worker.formats.json import encoder
from worker.monitoring.logs import RateLimit, log
from worker.monitoring.metrics import Metrics
from worker.records.errors import ServiceRefused, ServiceUnavailable

# The shares of the worker's time. The search has its own, so that a slow sample cannot blind it.
SEARCH_SHARE, SAMPLE_SHARE = 0.008, 0.007
# What a quiet worker may save up for a burst of records.
MOST_SAVED_SECONDS = 0.04
# A finding that goes on is logged again after this long.
REPEAT_SECONDS = 600

# Every format writes text as UTF-8, so an email address shows in a message's bytes.
_AT = ord("@")
_DOMAINS = re.compile(rb"@[\w-]{1,63}\.[\w-]").findall

_Task = Callable[[], None]


class Inputs(NamedTuple):
    """The input records of an outcome, whose rows count from `first_row`. A window's results have none."""

    records: Sequence[Message] = ()
    headers: Sequence[Headers] = ()
    first_row: int = 0

    def at(self, row: int) -> tuple[Message | None, Headers]:
        if not self.records:
            return None, None
        return self.records[self.first_row + row], self.headers[self.first_row + row]


class Budget:
    """Seconds of processor time, which accrue as a share of the time that passes."""

    def __init__(self, share: float) -> None:
        self._share = share
        self._left = MOST_SAVED_SECONDS / 2
        self._counted = time.monotonic()
        self._failure_lines = RateLimit(1)

    def spend_on(self, tasks: Iterator[_Task]) -> None:
        """Does tasks until the time is used up. What the last one takes too much is paid back later."""
        now = time.monotonic()
        self._left = min(MOST_SAVED_SECONDS, self._left + (now - self._counted) * self._share)
        self._counted = now
        if self._left <= 0:
            return
        deadline = time.thread_time() + self._left
        for task in tasks:
            try:
                task()
            except (ServiceUnavailable, ServiceRefused):
                deadline -= time.monotonic() - now  # Waiting for a registry takes no processor time.
                break
            except Exception as error:  # The audit only reports, so no message may stop the worker here.
                if self._failure_lines.take():
                    log.warning("the audit could not read a message", exception_type=type(error).__name__)
            if time.thread_time() >= deadline:
                break
        self._left = deadline - time.thread_time()


class LiveAudit:
    """Searches the messages' bytes for email addresses, and audits others chosen at random."""

    def __init__(self, engine: Engine, metrics: Metrics) -> None:
        self._engine = engine
        self._findings = metrics.audit_findings
        self._messages = MessageAudit(engine.plan)
        self._rules = watch = RuleWatch(engine.plan)
        self._encode = encoder(engine.plan.pipeline.timezone)
        self._search, self._sample = Budget(SEARCH_SHARE), Budget(SAMPLE_SHARE)
        self._lines = RateLimit(20)
        self._logged: set[tuple[object, ...]] = set()
        self._forget_logged_at = 0.0
        self._has_rules = bool(watch.rules)
        for output in engine.plan.pipeline.outputs:
            for kind in ("form", "name"):
                self._findings.labels(output.topic, kind)
        metrics.stopped_matching.read = lambda: [
            ((rule.step, rule.text), rule in watch.stopped) for rule in watch.rules
        ]

    def see(self, outcome: Outcome, inputs: Inputs) -> None:
        """Audits as much of an outcome as there is time for."""
        self._search.spend_on(self._suspects(outcome, inputs))
        self._sample.spend_on(self._at_random(outcome, inputs))

    def _suspects(self, outcome: Outcome, inputs: Inputs) -> Iterator[_Task]:
        """Audits of the messages whose bytes may hold an email address, which finds even a rare one."""
        for emitted in random.sample(outcome.emitted, len(outcome.emitted)):
            # One for each number of addresses, so that an allowed one does not cover a second.
            by_count = {
                len(_DOMAINS(value)): index
                for index, value in enumerate(emitted.values)
                if value and _AT in value
            }
            by_count.pop(0, None)
            for count in sorted(by_count, reverse=True):
                yield partial(self._audit_message, inputs, emitted, by_count[count])

    def _at_random(self, outcome: Outcome, inputs: Inputs) -> Iterator[_Task]:
        """Audits of every message and input record, each topic in turn and from a random start."""
        columns: list[tuple[int, Callable[[int], None]]] = [
            (len(emitted.rows), partial(self._audit_message, inputs, emitted)) for emitted in outcome.emitted
        ]
        if self._has_rules and inputs.records:
            failed = {failure.row for failure in outcome.failures}
            columns.append((outcome.done, partial(self._watch_rules, inputs, failed)))
        random.shuffle(columns)
        start = random.getrandbits(30)
        for step in range(max((size for size, _ in columns), default=0)):
            yield from (partial(audit, (start + step) % size) for size, audit in columns if step < size)

    def _audit_message(self, inputs: Inputs, emitted: Emitted, index: int) -> None:
        record, headers = inputs.at(emitted.rows[index])
        topic = self._engine.plan.pipeline.input.first_topic if record is None else str(record.topic())
        codecs = self._engine.for_topic(topic).codecs
        for leak in self._messages.leaks(codecs, topic, emitted, index):
            self._findings.labels(leak.output, leak.kind).inc()
            if self._is_news(leak):
                data = None if record is None else record.value()
                schema = codecs.values.schema_of(data, headers) if data else None
                log.warning(
                    "the audit found what may be personal data",
                    output=leak.output,
                    place=self._messages.place_of(leak, schema),
                    reason=leak.description,
                    **_position(record),
                )

    def _is_news(self, leak: Leak) -> bool:
        if (now := time.monotonic()) > self._forget_logged_at:
            self._logged, self._forget_logged_at = set(), now + REPEAT_SECONDS
        finding = (leak.output, leak.spot.kind, leak.spot.names, leak.description)
        if finding in self._logged or not self._lines.take():
            return False
        self._logged.add(finding)
        return True

    def _watch_rules(self, inputs: Inputs, failed: set[int], row: int) -> None:
        record, headers = inputs.at(row)
        # A record that has failed is reported as such, and may not be readable.
        if row in failed or record is None or not (data := record.value()):
            return
        topic = str(record.topic())
        value, _ = self._engine.for_topic(topic).codecs.values.read(data, headers)
        for rule in self._rules.see(topic, self._encode(value)):
            self._findings.labels("", "rule").inc()
            log.warning("a rule has stopped matching", step=rule.step, rule=rule.text, **_position(record))


def _position(record: Message | None) -> dict[str, object]:
    if record is None:
        return {}
    return {"topic": record.topic(), "partition": record.partition(), "offset": record.offset()}
