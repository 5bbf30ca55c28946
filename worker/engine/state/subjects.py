"""Whom an entry is about, so that a subject who is erased later does not come back out of the state.

A subject is stored as a MessagePack map, from each delete rule's field to the record's value there.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any, final

import msgspec

from worker.engine.scope import MessageScope
from worker.engine.stages import BatchProgress, Records, Runner
from worker.engine.state.attempt import StateSlice
from worker.planning.state import StateStep, SubjectRule
from worker.records.errors import RecordError
from worker.records.values import Record
from worker.sql.aggregates.packing import pack, unpack


@final
class NotingSubjects(Runner):
    """Runs a delete rule, and notes the value that it compared, since later steps may hide that."""

    def __init__(self, stage: Runner, rule: SubjectRule) -> None:
        self._stage = stage
        self._rule = rule

    def run(self, given: Records, progress: BatchProgress) -> Records:
        passed = self._stage.run(given, progress)
        if progress.state is not None:
            compared = progress.state.compared.setdefault(self._rule.operation, {})
            for index, scope in enumerate(passed.scopes):
                compared[scope.row, scope.position] = _packed(self._rule, passed.records[index], scope)
        return passed


@final
class Subjects:
    """Makes and judges the subjects of one step's entries."""

    def __init__(self, step: StateStep) -> None:
        self.are_needed = bool(step.rules)
        self._step = step

    def of(self, record: Record, scope: MessageScope, state: StateSlice) -> list[bytes]:
        """A record has one subject, and an aggregate's result has those of its group."""
        own = {rule.field: _packed(rule, record, scope) for rule in self._step.rules_below}
        for rule in self._step.rules_above:
            own[rule.field] = _noted(state.compared[rule.operation], scope)
        upstream = self._step.layout.upstream
        members = _noted(state.subjects_of_results[upstream], scope) if upstream else None
        if not members:
            return [msgspec.msgpack.encode(own)]
        return [msgspec.msgpack.encode({**msgspec.msgpack.decode(member), **own}) for member in members]

    def erased_among(self, subjects: Sequence[bytes]) -> list[bytes]:
        return [subject for subject in subjects if self._is_erased(msgspec.msgpack.decode(subject))]

    def _is_erased(self, values: dict[str, Any]) -> bool:
        for rule in self._step.rules:
            with suppress(RecordError):  # The rule could not compare it, and so has not erased it.
                if rule.erases(unpack(values.get(rule.field))) is True:
                    return True
        return False


def _packed(rule: SubjectRule, record: Record, scope: MessageScope) -> Any:
    try:
        return pack(rule.read(record, scope))
    except RecordError:
        return None  # The rule itself fails the record.


def _noted(notes: dict[tuple[int, tuple[int, ...]], Any], scope: MessageScope) -> Any:
    """The note for a record, or for the one that it was split from."""
    for depth in range(len(scope.position), -1, -1):
        if (scope.row, scope.position[:depth]) in notes:
            return notes[scope.row, scope.position[:depth]]
    return None
