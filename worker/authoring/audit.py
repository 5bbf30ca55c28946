"""Looks through a sample's results for what its author probably did not mean to let out."""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import groupby, islice
from typing import NamedTuple

from worker.authoring.contents import MOST_FIELDS, Contents, names_in, spelled
from worker.authoring.hidden import Names, ShapeTracer
from worker.authoring.leaks import escapes, personal_forms, spots_in
from worker.authoring.samples import Result, Shown
from worker.config.mistakes import nearest
from worker.formats.json import decode_value, encode_value
from worker.planning.plan import Plan
from worker.records.editing import Creates, editor
from worker.records.errors import RecordError
from worker.records.paths import FieldPath
from worker.records.values import Value

MOST_RECORDS = 10_000


class Finding(NamedTuple):
    text: str
    line: int | None = None  # Where it was first seen.


def _parsed(value: Value, parent: Value, passed: None) -> Value:
    return decode_value(value.encode()) if isinstance(value, str) else value


class Audit:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._findings: dict[str, int] = {}
        self._fields: set[Names] = set()
        self._tracers = [ShapeTracer(branch) for branch in plan.branches]
        paths = [rule.path for rule in plan.rules if rule.path]
        paths += [path for operation in plan.operations for path in operation.effects.targets]
        self._own_names = {name for path in paths for name in path.names}
        self._is_allowed = lru_cache(MOST_FIELDS)(self._allows)
        self.records = 0

    def see(self, result: Result) -> None:
        if self.records == MOST_RECORDS or result.before is None:
            return
        self.records += 1
        before = Contents(self._with_parsed_texts(result.before))
        if len(self._fields) < MOST_FIELDS:
            self._fields.update(
                (*names_in(place), name)
                for place, names in before.names.items()
                for name in islice(names, MOST_FIELDS)
            )
        before.names.clear()
        names = self._plan.pipeline.topic_names.outputs_for(str(result.sample.position.topic()))
        for topic, messages in groupby(result.sent, lambda sent: sent.topic):
            for text in self._leaks(before, [each for each in names if names[each] == topic], list(messages)):
                self._findings.setdefault(f"{topic}: {text}", result.sample.line)

    def _with_parsed_texts(self, record: bytes) -> bytes:
        """So that a value which is hidden within such a text is followed too."""
        for path in dict.fromkeys(path for tracer in self._tracers for path in tracer.parsed):
            parse = editor(path.parts, self._plan.pipeline.case_sensitive, _parsed, Creates.NOTHING)
            with suppress(RecordError):
                record = encode_value(parse(decode_value(record), None))
        return record

    def _leaks(self, before: Contents, outputs: list[str], messages: list[Shown]) -> Iterator[str]:
        spots = spots_in(messages, self._own_names)
        for tracer in [
            each for each in self._tracers if each.branch.output.topic in outputs
        ] or self._tracers:
            hiding = tracer.hiding(tuple(before.values))
            for spot, what in personal_forms(hiding, spots):
                if not self._is_allowed(spot.names):
                    yield f"{spot} looks like {what}"
            for names, spot in escapes(before, hiding, spots):
                if not (self._is_allowed(spot.names) or self._is_allowed(names)):
                    yield f"the value of {spelled(names)} is hidden, but still leaves in {spot}"

    def _allows(self, names: Names) -> bool:
        audit = self._plan.pipeline.audit
        return audit is not None and any(map(FieldPath(names).lies_in, audit.allow))

    def findings(self) -> list[Finding]:
        if not self.records:
            return [Finding("there was no record to audit, so nothing is known of what leaves")]
        audit = self._plan.pipeline.audit
        excused = audit.allow + audit.optional if audit else []
        idle = [
            rule
            for rule in self._plan.rules
            if not rule.matched and not (rule.path and any(map(rule.path.lies_in, excused)))
        ]
        return [
            *(Finding(f"{rule.step}: {rule.text} matched nothing{self._hint(rule.path)}") for rule in idle),
            *(Finding(text, line) for text, line in self._findings.items()),
        ]

    def _hint(self, path: FieldPath | None) -> str:
        if path is None:
            return ""
        fields = sorted(str(FieldPath(names)) for names in self._fields)
        deeper = (name for name in fields if name.lower().endswith(f".{path.names[-1].lower()}"))
        meant = next(deeper, None) or nearest(str(path), fields)
        return f"; the nearest field is {meant}" if meant and meant != str(path) else ""
