"""The audit of `preview`: finds leaked personal values and unmatched rules in the results of samples."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import groupby, islice
from typing import NamedTuple

from worker.authoring.contents import MOST_FIELDS, Contents, names_in, spelled
from worker.authoring.hidden import Names, ShapeTracer
from worker.authoring.leaks import Spot, escapes, personal_forms, spots_in
from worker.authoring.samples import Result, Shown
from worker.authoring.sensitive_leaks import SensitiveLeaks
from worker.config.mistakes import nearest
from worker.config.topic_names import is_computed
from worker.formats.json import decode_value, encode_value
from worker.operations.operation import Operation
from worker.planning.field_flow import traced_back
from worker.planning.json_texts import JsonTexts
from worker.planning.lineage import TOPIC
from worker.planning.plan import Plan
from worker.records.errors import RecordError
from worker.records.paths import FieldPath

MOST_RECORDS = 10_000


class Finding(NamedTuple):
    text: str
    line: int | None = None  # Where it was first seen.


def _with_parsed(texts: JsonTexts, record: bytes) -> bytes:
    """The record with its JSON texts parsed, so that the values within them are followed too."""
    with suppress(RecordError):
        return encode_value(texts.parse(decode_value(record))) if texts.paths else record
    return record


class Audit:
    def __init__(self, plan: Plan, *, is_exhaustive: bool = False) -> None:
        """Unless it `is_exhaustive`, the audit passes over the records after MOST_RECORDS."""
        self._plan = plan
        self._is_exhaustive = is_exhaustive
        self._findings: dict[str, int] = {}
        self._fields: set[Names] = set()
        self._tracers = [ShapeTracer(branch) for branch in plan.branches]
        case_sensitive = plan.pipeline.case_sensitive
        self._parsed = JsonTexts((path for tracer in self._tracers for path in tracer.parsed), case_sensitive)
        self._written = {branch: JsonTexts.written_by([branch], case_sensitive) for branch in plan.branches}
        self._sensitive = SensitiveLeaks(plan)
        paths = [rule.path for rule in plan.rules if rule.path]
        paths += [path for operation in plan.operations for path in operation.effects.targets]
        self._own_names = {name for path in paths for name in path.names}
        self._is_allowed = lru_cache(MOST_FIELDS)(self._allows)
        self._stated_as = lru_cache(MOST_FIELDS)(plan.pipeline.topic_names.stated_as)
        self.records = 0

    def see(self, result: Result) -> None:
        if (self.records == MOST_RECORDS and not self._is_exhaustive) or result.before is None:
            return
        self.records += 1
        before = Contents(_with_parsed(self._parsed, result.before))
        if len(self._fields) < MOST_FIELDS:
            self._fields.update(
                (*names_in(place), name)
                for place, names in before.names.items()
                for name in islice(names, MOST_FIELDS)
            )
        input_topic = str(result.sample.position.topic())
        self._sensitive.see(input_topic, result.schema, before)
        before.names.clear()
        for topic, messages in groupby(result.sent, lambda sent: sent.topic):
            outputs = self._stated_as(topic, input_topic)
            # A computed name is made of the record's contents, which no finding may show.
            name = next(filter(is_computed, outputs), topic)
            for text in self._leaks(before, outputs, list(messages)):
                self._findings.setdefault(f"{name}: {text}", result.sample.line)

    def _leaks(self, before: Contents, outputs: list[str], messages: list[Shown]) -> Iterator[str]:
        for tracer in [
            candidate for candidate in self._tracers if candidate.branch.output.topic in outputs
        ] or self._tracers:
            written = self._written[tracer.branch]
            opened = [
                replace(sent, value=(record := sent.record) and _with_parsed(written, record))
                for sent in messages
            ]
            spots = spots_in(opened, self._own_names)
            if tracer.branch.topic:
                spots.append(Spot("topic", TOPIC.names, {messages[0].topic}))
            hiding = tracer.hiding(tuple(before.values))
            for spot, description in personal_forms(hiding, spots):
                if not self._is_allowed(spot.names):
                    yield f"{spot} looks like {description}"
            for names, spot in escapes(before, hiding, spots):
                if not (self._is_allowed(spot.names) or self._is_allowed(names)):
                    yield f"the value of {spelled(names)} is hidden, but still leaves in {spot}"

    def _allows(self, names: Names) -> bool:
        audit = self._plan.pipeline.audit
        return audit is not None and any(map(FieldPath(names).lies_in, audit.allow))

    def findings(self) -> list[Finding]:
        if not self.records:
            return [Finding("there was no record to audit, so nothing is known of what leaves")]
        idle = [
            f"{operation.step}: {text}"
            for operation in self._plan.operations
            for text in (self._idle_lookup if operation.effects.tables else self._idle_rules)(operation)
        ]
        return [
            *map(Finding, dict.fromkeys(idle)),
            *(Finding(doubt) for listed in self._plan.lists for doubt in listed.doubts()),
            *(Finding(text, line) for text, line in self._findings.items()),
            *map(Finding, dict.fromkeys(self._sensitive.findings(self._is_allowed))),
        ]

    def _idle_rules(self, operation: Operation) -> Iterator[str]:
        for rule in operation.rules:
            if not rule.matched and not (rule.path and self._is_excused(rule.path)):
                yield f"{rule.text} matched nothing{self._hint(rule.path)}"

    def _idle_lookup(self, lookup: Operation) -> Iterator[str]:
        """A finding for each field of `match` that no sample has, or else one if no sample found a row."""
        chain = next(branch.chain for branch in self._plan.branches if lookup in branch.chain)
        above, effects = chain[: chain.index(lookup)], lookup.effects
        # `_value` and `_parent` are what the lookup writes to, which need not be there yet.
        reads = [
            path for path in effects.reads if not any(written.lies_in(path) for written in effects.writes)
        ]
        absent = [path for path in reads if not self._has_any(traced_back([path], above))]
        for path in absent:
            if not self._is_excused(path):
                yield f"match reads {path}, which is in no sample{self._hint(path)}"
        for rule in () if absent or any(map(self._is_excused, effects.writes)) else lookup.rules:
            if not rule.matched:
                yield f"no sample found a row by {rule.text}"

    def _has_any(self, paths: list[FieldPath]) -> bool:
        """Whether a sample has one of these fields. No paths at all count as found."""
        if not paths or len(self._fields) >= MOST_FIELDS:
            return True
        return any(FieldPath(names).lies_in(path) for names in self._fields for path in paths)

    def _is_excused(self, path: FieldPath) -> bool:
        audit = self._plan.pipeline.audit
        return audit is not None and any(map(path.lies_in, audit.allow + audit.optional))

    def _hint(self, path: FieldPath | None) -> str:
        if path is None:
            return ""
        fields = sorted(str(FieldPath(names)) for names in self._fields)
        deeper = (name for name in fields if name.lower().endswith(f".{path.names[-1].lower()}"))
        meant = next(deeper, None) or nearest(str(path), fields)
        return f"; the nearest field is {meant}" if meant and meant != str(path) else ""
