"""Works out which fields a reader must build of a record and which it may skip, from operations' effects.

On the way to each output, operations have needs for fields, in some order. The choice for a field follows
from the needs that name it, and those that go deeper make up the projection inside it.
"""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import partial
from typing import NamedTuple

from worker.operations.embedded_json import holds_match
from worker.operations.misses import ENVELOPE, matches_part
from worker.operations.operation import Operation
from worker.operations.rule import Rule
from worker.planning.field_needs import (
    GONE,
    Destination,
    EnvelopeNeed,
    NearMissNeed,
    Need,
    Needs,
    NoObjectNeed,
    PathNeed,
    RowNeed,
    SelectionNeed,
    Use,
    needs_of,
)
from worker.planning.plan import Plan
from worker.planning.shortcuts import Shortcut, shortcuts_of
from worker.records.names import fold
from worker.records.projection import ALL_PENDING, READ_WHOLE, Action, Choice, Projection


class Projected(NamedTuple):
    """What a reader needs, and what the engine may do with its answer."""

    root: Projection
    shortcuts: dict[Operation, Shortcut]


def project(plan: Plan) -> Projected:
    shortcuts = shortcuts_of(plan)
    places = _Places(plan.pipeline.case_sensitive)
    needs_by_output = frozenset(needs_of(plan, branch, shortcuts) for branch in plan.branches)
    return Projected(places[needs_by_output], shortcuts)


class _Need(IntEnum):
    """How much of a field the operations must be given."""

    NOTHING = 0
    ENTRY = 1
    PARTS = 2
    VALUE = 3


@dataclass
class _Handling:
    """What becomes of one field on the way to one output."""

    need: _Need = _Need.NOTHING
    is_gone: bool = False  # By itself or with a parent.
    remover: int = 0  # The removal bit of the operation that removes the field itself.
    pending: int = 0
    rules: list[Rule | None] = field(default_factory=list)  # Those that name the field.
    inside: list[Need] = field(default_factory=list)


class _Places(dict[frozenset[Needs], "_Place"]):
    """The projections, one for each set of needs, so that their number is bounded however deep records go."""

    def __init__(self, case_sensitive: bool, with_shapes: bool = False) -> None:
        self.case_sensitive = case_sensitive
        self.with_shapes = with_shapes

    def __missing__(self, needs_by_output: frozenset[Needs]) -> "_Place":
        return self.setdefault(needs_by_output, _Place(needs_by_output, self))


class _Place(Projection):
    """The objects at one place, and the needs that reach them on the way to each output."""

    def __init__(self, needs_by_output: frozenset[Needs], places: _Places) -> None:
        self._needs_by_output = needs_by_output
        self._places = places
        needs = {need for output_needs in needs_by_output for need in output_needs}
        for need in needs:
            if isinstance(need, NoObjectNeed):
                self.refuses_objects = True
                continue
            if places.with_shapes and isinstance(need, SelectionNeed) and need.keeps_every_object:
                self.pending_for_leaf |= need.bit
            # What is moved out of an object that was built whole may concern any later operation.
            is_move = isinstance(need, PathNeed) and need.destination
            self.pending |= ALL_PENDING if is_move else need.bit
        if any(isinstance(wanted, EnvelopeNeed) for wanted in needs):
            self.together = ENVELOPE
        selections = [wanted for wanted in needs if isinstance(wanted, SelectionNeed)]
        may_be_row = any(isinstance(need, RowNeed) for need in needs)
        if may_be_row:
            self.pending = READ_WHOLE
        self.checks_unquoted_text = may_be_row or any(
            isinstance(wanted, PathNeed) and wanted.use is Use.CHECK for wanted in needs
        )
        self._checked = list(
            dict.fromkeys(selecting.selection for selecting in selections if selecting.checks_text)
        )
        self.checks_text = self.checks_unquoted_text or bool(self._checked)
        # Outputs can share a copy only if they remove the same from it.
        removals = {
            frozenset(wanted.removes for wanted in output_needs if isinstance(wanted, SelectionNeed))
            for output_needs in needs_by_output
            if GONE not in output_needs or any(isinstance(wanted, SelectionNeed) for wanted in output_needs)
        }
        self._is_shared = len(removals) <= 1
        self._heads = tuple(head for wanted in needs for head in wanted.heads(places.case_sensitive))
        self._patterns = [pattern for selecting in selections for pattern, _ in selecting.patterns]
        self._near_misses = [near.check for near in needs if isinstance(near, NearMissNeed)]
        self._other: Choice | None = None

    def needs_text(self, text: str) -> bool:
        return self.checks_unquoted_text or any(holds_match(text, selection) for selection in self._checked)

    def with_shapes(self) -> Projection:
        return _Places(self._places.case_sensitive, with_shapes=True)[self._needs_by_output]

    def field(self, name: str) -> Choice:
        if self._heads and fold(name, self._places.case_sensitive).startswith(self._heads):
            return self._choose(name)
        if "." in name or "[" in name or any(check.suspects(name) for check in self._near_misses):
            return self._choose(name)
        for pattern in self._patterns:
            if pattern.matches(name):
                return self._choose(name)
        self._other = self._other or self._choose(name)  # Records can bring ever-new names.
        return self._other

    def _choose(self, name: str) -> Choice:
        handlings = [self._handling(output_needs, name) for output_needs in self._needs_by_output]
        if any(handling.pending == READ_WHOLE for handling in handlings):
            return Choice(Action.READ, pending=READ_WHOLE)
        need = max(handling.need for handling in handlings)
        matters = need is _Need.PARTS or any(
            need is not GONE for handling in handlings for need in handling.inside
        )
        inside = (
            self._places[frozenset(tuple(handling.inside) for handling in handlings)] if matters else None
        )
        unmatched = [rule for handling in handlings for rule in handling.rules if rule and not rule.matched]
        provisional = partial(_has_any_matched, unmatched) if unmatched else None
        if not need and all(handling.is_gone for handling in handlings):
            return Choice(Action.DROP, inside, provisional)
        if need is _Need.VALUE:
            action = Action.READ
        elif inside and (need is _Need.PARTS or not inside._is_shared):
            action = Action.OPEN
        elif need or any(handling.remover for handling in handlings):
            action = Action.MOVE
        else:
            action = Action.COPY
        pending = 0
        for handling in handlings:
            pending |= handling.pending | handling.remover
        return Choice(action, inside, provisional, pending)

    def _handling(self, output_needs: Needs, name: str) -> _Handling:
        handling = _Handling()
        for need in output_needs:
            if isinstance(need, PathNeed):
                if not self._follow_path(need, name, handling):
                    break
            elif isinstance(need, NearMissNeed):
                self._follow_near_miss(need, name, handling)
            elif isinstance(need, RowNeed):
                handling.pending = READ_WHOLE
            elif isinstance(need, NoObjectNeed):  # A step moves a value here, and so makes an object.
                handling.pending |= need.bit
            elif need is GONE or (
                isinstance(need, SelectionNeed) and not self._follow_selection(need, name, handling)
            ):
                handling.is_gone = True
                handling.inside.append(GONE)
                break
        return handling

    def _follow_path(self, need: PathNeed, name: str, handling: _Handling) -> bool:
        """Returns whether later operations still find the field where it was."""
        case_sensitive = self._places.case_sensitive
        if need.use is Use.CHECK and need.may_be_flattened_to(name, case_sensitive):
            handling.need = _Need.VALUE
            handling.pending |= need.bit
        if not need.starts_with(name, case_sensitive):
            return True
        if name != need.names[0]:
            if need.use is Use.MOVE:
                # The field moves only if it has no twin that is spelled exactly.
                handling.need = _Need.VALUE
                handling.pending |= ALL_PENDING
                return True
            if need.use in (Use.CHANGE, Use.SPELLING):
                handling.pending |= need.bit
        if len(need.names) > 1:
            handling.inside.append(replace(need, names=need.names[1:]))
            if need.use not in (Use.CHECK, Use.SPELLING):
                handling.need = max(handling.need, _Need.PARTS)
        elif need.destination:
            self._follow_move(need.destination, handling)
            return False
        elif need.use is Use.NO_OBJECT and self._places.with_shapes:
            handling.inside.append(NoObjectNeed(need.bit))
        elif need.use is Use.NO_OBJECT:
            handling.need = _Need.VALUE
            handling.pending |= need.bit
        elif need.use is Use.SENSE:
            handling.need = max(handling.need, _Need.ENTRY)
        elif need.use not in (Use.CHECK, Use.SPELLING):
            handling.need = _Need.VALUE
            handling.rules.append(need.rule)
        return True

    def _follow_near_miss(self, need: NearMissNeed, name: str, handling: _Handling) -> None:
        if not need.check.suspects(name):
            if inside := need.inside(name, self._places.case_sensitive):
                handling.inside.append(inside)
        elif need.check.is_near(name):
            handling.pending = READ_WHOLE
        else:
            handling.inside.append(RowNeed(need.bit))

    def _follow_move(self, destination: Destination, handling: _Handling) -> None:
        """Gives a moved field the needs that later operations have of its new place."""
        need, output_needs = _Need.NOTHING, destination.later
        for name in destination.names:
            there = self._handling(output_needs, name)
            need, output_needs = need if need is _Need.VALUE else there.need, tuple(there.inside)
            handling.pending |= there.pending | there.remover
            handling.rules += there.rules
        handling.need = max(handling.need, need, _Need.PARTS if destination.is_opened else _Need.ENTRY)
        handling.inside += output_needs

    def _follow_selection(self, need: SelectionNeed, name: str, handling: _Handling) -> bool:
        """Returns whether the field stays."""
        rules = need.rules_listing(name, self._places.case_sensitive)
        handling.rules += rules
        keeps = need.selection.keeps
        if rules and keeps:
            if need.selection.nested:  # Its parents stay only because it is there.
                handling.need = max(handling.need, _Need.ENTRY)
            return True
        inside = None if rules else need.inside(name, self._places.case_sensitive)
        if rules or (keeps and not inside):
            handling.remover = need.removal_bit
            return False
        if inside:
            handling.inside.append(inside)
        if need.patterns and not keeps and matches_part(name, need.selection):
            handling.need = _Need.VALUE
            handling.pending |= need.bit
        if keeps:  # Whether a parent stays depends on what kind of value it has.
            handling.need = max(handling.need, _Need.PARTS)
            if not (self._places.with_shapes and need.keeps_every_object):
                handling.pending |= need.bit
        return True


def _has_any_matched(rules: list[Rule]) -> bool:
    return any(rule.matched for rule in rules)
