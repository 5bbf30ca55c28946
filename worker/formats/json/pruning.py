"""The JSON reader for uncompiled installs: it decodes a whole record, then drops what a projection drops."""

from collections.abc import Callable
from typing import Any, Final

from worker.formats.json.whole import decode_record
from worker.records.errors import RecordError
from worker.records.projection import (
    ALL_PENDING,
    JSON_STARTS,
    Action,
    Choice,
    ProjectingReader,
    Projection,
)
from worker.records.values import Record, Value
from worker.sql.budget import Budget

# Records can bring ever-new names, so what is remembered of them is bounded, in bytes.
_MEMORY: Final = 16_000_000
_NAME_SIZE: Final = 200
_FEW: Final = 6
_BACKSLASH: Final = ord("\\")
_CONTAINERS: Final[frozenset[type]] = frozenset([dict, list])
_ALL_HOLDERS: Final = _CONTAINERS | {str}


class _Answers:
    """What a projection has said about the names at one place, in sets that test an object at once."""

    def __init__(self, projection: Projection) -> None:
        self.projection = projection
        self.together = projection.together
        self.checks_unquoted_text = False  # Whether the projection of any field here does so.
        self.known: set[str] = set()
        self.dropped: set[str] = set()
        self.read: set[str] = set()
        self.pending: dict[str, int] = {}
        self.provisional: dict[str, Callable[[], bool]] = {}
        self.inside: dict[str, _Answers] = {}


class PruningReader(ProjectingReader):
    """Drops what the projection drops, and notes the operations that are pending."""

    def __init__(self, projection: Projection, root: str | None = None) -> None:
        super().__init__()
        self._root_name = root
        self._projection = projection
        self._budget: Budget | None = None
        self._holders = _ALL_HOLDERS  # The classes of the values in which this record may hold fields.
        self._forget()

    def _forget(self) -> None:
        self._places: dict[Projection, _Answers] = {}
        self._root = self._place(self._projection)
        self._size = 0

    def read(self, data: bytes, headers: Any = None) -> Record:
        record = decode_record(data, self._root_name)
        if self._size > _MEMORY:
            self._forget()
        self.pending, self._budget = ALL_PENDING, None
        # Without an escape, no string holds a quote.
        self._holders = _ALL_HOLDERS if _BACKSLASH in data else _CONTAINERS
        try:  # noqa: SIM105 - `suppress` would cost as much as the pruning.
            self.pending = self._prune(record, self._root)
        except RecordError:
            pass  # The step that owns the pattern will fail the record.
        return record

    def _prune(self, fields: Record, place: _Answers) -> int:
        """Drops an object's unwanted fields in place, and returns the operations that are pending."""
        if (together := place.together) and together[0] in fields and together[1] in fields:
            return ALL_PENDING
        if not place.known.issuperset(fields):
            self._ask(fields, place)
        pending = 0
        if inside := place.inside:
            kinds = _ALL_HOLDERS if place.checks_unquoted_text else self._holders
            for name, value in fields.items():
                if value.__class__ in kinds and name in inside:
                    if value.__class__ is str and value[:1] not in JSON_STARTS:
                        continue
                    if name in place.read:
                        pending |= inside[name].projection.pending
                    elif found := (
                        self._prune(value, inside[name])
                        if isinstance(value, dict)
                        else self._prune_within(value, inside[name])
                    ):
                        if name in place.dropped:
                            return ALL_PENDING | found  # An operation must see it before it goes.
                        pending |= found
        if place.pending:
            pending |= self._pending_for(fields, place)
        if len(dropped := place.dropped) > _FEW:
            dropped = dropped.intersection(fields)
        for name in dropped:
            if name in fields:
                del fields[name]
        return pending

    def _prune_within(self, value: Value, place: _Answers) -> int:
        """Does the work of `_prune` for an array or a string."""
        if value.__class__ is str:
            may_hold_json = value[:1] in JSON_STARTS
            return (
                ALL_PENDING | place.projection.pending
                if may_hold_json and self._within_limits(place.projection.needs_text, value)
                else 0
            )
        pending, kinds = 0, _ALL_HOLDERS if place.projection.checks_unquoted_text else self._holders
        for element in value:
            if element.__class__ in kinds:
                pending |= (
                    self._prune(element, place)
                    if isinstance(element, dict)
                    else self._prune_within(element, place)
                )
        return pending

    def _pending_for(self, fields: Record, place: _Answers) -> int:
        pending = 0
        for name in place.pending.keys() & fields:
            pending |= place.pending[name]
            if name in place.provisional and place.provisional[name]():
                place.known.remove(name)
                place.read.discard(name)
                del place.pending[name], place.provisional[name]
        return pending

    def _ask(self, fields: Record, place: _Answers) -> None:
        for name in fields.keys() - place.known:
            self._size += _NAME_SIZE + len(name)
            self._remember(name, self._within_limits(place.projection.field, name), place)

    def _within_limits(self, ask: Callable[[str], Any], text: str) -> Any:
        """Calls a projection within the record's budget, since it may run a user's regular expressions."""
        budget = self._budget = self._budget or Budget()
        return budget.run(ask, text)

    def _remember(self, name: str, choice: Choice, place: _Answers) -> None:
        place.known.add(name)
        if choice.provisional:
            place.pending[name] = ALL_PENDING
            place.provisional[name] = choice.provisional
        elif choice.action is Action.DROP:
            place.dropped.add(name)
        elif choice.pending:
            place.pending[name] = choice.pending
        if choice.action is Action.READ or choice.provisional:
            place.read.add(name)
        if choice.inside:
            place.inside[name] = self._place(choice.inside)
            place.checks_unquoted_text |= choice.inside.checks_unquoted_text

    def _place(self, projection: Projection) -> _Answers:
        return self._places.setdefault(projection, _Answers(projection))
