"""Tells from a sample of the input which rules have stopped matching, as when a producer renames a field."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from worker.authoring.contents import Contents, names_in
from worker.authoring.hidden import Names
from worker.formats.json import decode_value, encode_value
from worker.operations.effects import NamePattern
from worker.operations.rule import Rule
from worker.planning.field_flow import traced_back
from worker.planning.json_texts import JsonTexts
from worker.planning.outline import NamedFields
from worker.planning.plan import Plan
from worker.records.names import EVERY_FIELD
from worker.records.paths import FieldPath

# A rule has stopped if it matched FEWEST_MATCHES samples, and then missed GAPS times as many as it usually
# does between two matches, and at least FEWEST_MISSES. So a rare field raises no alarm.
FEWEST_MATCHES, GAPS, FEWEST_MISSES = 5, 20, 50


@dataclass
class _History:
    """One rule's matches among the samples of one input topic."""

    matches: int = 0
    samples: int = 0  # From the first match on.
    misses: int = 0  # Since the last match.

    def add(self, *, matched: bool) -> None:
        if matched and self.has_stopped:  # The break says nothing of the usual gap.
            self.samples -= self.misses
        self.matches += matched
        self.samples += bool(self.matches)
        self.misses = 0 if matched else self.misses + 1

    @property
    def has_stopped(self) -> bool:
        if self.matches < FEWEST_MATCHES:
            return False
        return self.misses >= max(FEWEST_MISSES, GAPS * (self.samples - self.misses) / self.matches)


class _Sought(NamedTuple):
    """What a rule needs in an input record: a field at one of some paths, or a name like a pattern."""

    paths: list[FieldPath]
    pattern: NamePattern | None


class RuleWatch:
    """Follows each rule's field in the input, since a reader may skip a field once its rule has matched."""

    def __init__(self, plan: Plan) -> None:
        case_sensitive = plan.pipeline.case_sensitive
        self._fold = str if case_sensitive else str.lower
        self._texts = JsonTexts(NamedFields(plan.branches).parsed, case_sensitive)
        self._sought = dict(_watched(plan))
        self._histories: dict[str, dict[Rule, _History]] = defaultdict(lambda: defaultdict(_History))
        # It is replaced as a whole, since the HTTP threads read it.
        self.stopped: frozenset[Rule] = frozenset()

    @property
    def rules(self) -> list[Rule]:
        return list(self._sought)

    def see(self, topic: str, record: bytes) -> frozenset[Rule]:
        """Takes an input record as JSON, and returns the rules that count as stopped from now on."""
        if self._texts.paths:
            record = encode_value(self._texts.parse(decode_value(record)))
        places = Contents(record).names.items()
        fields = {(*names_in(place), name) for place, names in places for name in names}
        spelled = {self._fold(".".join(names)) for names in fields}
        for rule, sought in self._sought.items():
            self._histories[topic][rule].add(matched=self._is_among(sought, fields, spelled))
        histories = (entry for by_rule in self._histories.values() for entry in by_rule.items())
        before, self.stopped = self.stopped, frozenset(rule for rule, past in histories if past.has_stopped)
        return self.stopped - before

    def _is_among(self, sought: _Sought, fields: set[Names], spelled: set[str]) -> bool:
        if sought.pattern:
            return any(sought.pattern.matches(names[-1]) for names in fields)
        return any(
            any(FieldPath(names).lies_in(path) for names in fields)
            if EVERY_FIELD in path.names
            else self._fold(".".join(path.names)) in spelled
            for path in sought.paths
        )


def _watched(plan: Plan) -> Iterator[tuple[Rule, _Sought]]:
    audit = plan.pipeline.audit
    excused = [*audit.allow, *audit.optional] if audit else []
    for branch in plan.branches:
        for position, operation in enumerate(branch.chain):
            removal = operation.effects.removal
            patterns = {pattern.text: pattern for pattern in removal.patterns} if removal else {}
            for rule in operation.rules:
                if rule.path and not any(map(rule.path.lies_in, excused)):
                    yield rule, _Sought(traced_back([rule.path], branch.chain[:position]), None)
                elif not rule.path and rule.text in patterns:
                    yield rule, _Sought([], patterns[rule.text])
