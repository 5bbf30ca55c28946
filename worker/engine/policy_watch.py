"""Fails the records that would let out a field which a policy hides, where only a record shows that field.

Each message is searched for names with a hidden word, and so is what a step brings in, such as a table's row.
The lineage says where such a field would leave, and a guard there fails the record if it gets that far.
"""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple, TypeAlias

from worker.config.policy import PipelinePolicy
from worker.engine.batch import Batch
from worker.engine.codecs import Codecs
from worker.engine.headers import HeaderFilter
from worker.engine.stages import BatchProgress, Guard, Records
from worker.formats.json import decode_value
from worker.operations.effects import Effects, JsonText, Verdict
from worker.operations.operation import Operation
from worker.operations.spreads import Spread
from worker.operations.stateful import StatefulOperation
from worker.planning.field_flow import moved_to
from worker.planning.leaks import Leak, LeakFinder
from worker.planning.lineage import KEY, TOPIC, ValueSource
from worker.planning.plan import Branch, Plan, Trunk
from worker.planning.policy_checks import CURES
from worker.records.errors import RecordError
from worker.records.paths import FieldPath, Part, finder
from worker.records.values import Typed, Value

Parts: TypeAlias = tuple[Part, ...]  # A 0 stands for the elements of an array.
Place: TypeAlias = Operation | Branch
_LaterWord: TypeAlias = Callable[[Parts], str | None]

# A path into the key or the headers starts with this, since a record may have a field named `_kafka`.
_MESSAGE = "\0message"
# In a path, this stands between a text and the fields of the JSON that it holds.
_IN_TEXT = "\0text"
# A key or a header may have a shorter value by chance.
_TELLING_LENGTH = 6


class _Exit(NamedTuple):
    """Where a record must be stopped."""

    place: Place
    step: str
    where: str
    holds_for_tombstones: bool


class _Found(NamedTuple):
    """A value that the policy hides."""

    parts: Parts
    word: str
    value: Value


class PolicyWatch:
    def __init__(self, plan: Plan) -> None:
        self._policy = plan.pipeline.policy
        self._case_sensitive = plan.pipeline.case_sensitive
        self._branches = plan.branches
        self.sources = {
            operation: [(path.names, finder(path.parts, False)) for path in operation.effects.writes]
            for operation in plan.operations
            if _brings_names(operation.effects)
        }
        self._places: list[Place] = list(dict.fromkeys([*self.sources, *plan.stateful, *plan.branches]))
        self._finders = lru_cache(None)(self._finders_after)
        self._exits = lru_cache(20_000)(self._all_exits)
        self._later_words = lru_cache(20_000)(self._later_word)
        self._moves_make_words = any(
            isinstance(move, Spread) or self._policy.word_on(move.new.names)
            for operation in plan.operations
            for move in operation.effects.moves
        )
        self._marks: dict[Place, dict[int, tuple[_Exit, str]]] = {}  # By row, each with its hidden word.

    def guard(self, batch: Batch, codecs: Codecs, progress: BatchProgress, *, is_closing: bool) -> None:
        """Searches a batch's messages, and puts a guard wherever one of its rows may have to be stopped.

        A batch that closes windows has no messages.
        """
        self._marks = {place: {} for place in self._places}
        for place, marks in self._marks.items():
            progress.guards[place] = _PolicyGuard(self, place, marks, progress.guards.get(place))
        for row, data in enumerate([] if is_closing else batch.values):
            if not progress.is_live(row):
                continue
            try:
                for found in self._in_message(batch, row, codecs):
                    for exit in self._exits(None, found.parts):
                        if data is not None:
                            self._marks[exit.place].setdefault(row, (exit, found.word))
                        elif _passes_tombstone(exit):
                            progress.fail(row, exit.step, _violation(exit, found.word))
            except Exception as error:
                progress.fail(row, "decode", error)

    def search_results(self, operation: Operation, passed: Records) -> None:
        """Marks the rows to which an operation has given a hidden field that would leave."""
        for record, scope in zip(passed.records, passed.scopes, strict=True):
            values: list[_Found] = []
            for parts, find in self.sources[operation]:
                _search(self._policy, find(record), parts, None, values, self._words_below(operation))
            for found in values:
                for exit in self._exits(operation, found.parts):
                    self._marks[exit.place].setdefault(scope.row, (exit, found.word))

    def _in_message(self, batch: Batch, row: int, codecs: Codecs) -> list[_Found]:
        policy, data, key, headers = self._policy, batch.values[row], batch.keys[row], batch.headers[row]
        found: list[_Found] = []
        if data is not None:  # It is read afresh, since the steps' reader builds only what they need.
            _search(policy, codecs.values.read(data, headers)[0], (), None, found, self._words_below(None))
        hidden = [field for field in found if not self._is_exempt(field.parts)]
        message: list[tuple[Parts, Value]] = [
            ((_MESSAGE, "headers", name), value and value.decode(errors="replace"))
            for name, value in headers or ()
        ]
        if key is not None:
            with suppress(RecordError):  # A key that cannot be decoded has no names.
                message.append(((_MESSAGE, "key"), codecs.decode_key(key, headers)))
        for parts, value in message:
            _search(policy, value, parts, policy.word_in(str(parts[2])) if parts[2:] else None, found)
            if hidden:
                found += _copies_in(value, parts, hidden)
        return found

    def _words_below(self, source: Operation | None) -> _LaterWord | None:
        return partial(self._later_words, source) if self._moves_make_words else None

    def _later_word(self, source: Operation | None, parts: Parts) -> str | None:
        """The hidden word that a move puts in a field's name, as `flatten` makes `card_number`."""
        for chain in (branch.chain for branch in self._branches_through(source)):
            paths = [FieldPath(tuple(part for part in parts if part != _IN_TEXT))]
            for operation in chain[chain.index(source) + 1 :] if source else chain:
                paths = [later for path in paths for later in moved_to(path, [operation])]
                if word := next(filter(None, (self._policy.word_on(path.names) for path in paths)), None):
                    return word
        return None

    def _is_exempt(self, parts: Parts) -> bool:
        policy = self._policy
        return bool(policy.exempt_fields) and policy.exempts(
            tuple(name for name in FieldPath(parts).names if name not in (_IN_TEXT, _MESSAGE))
        )

    def _finders_after(self, source: Operation | None) -> list[LeakFinder]:
        branches = [
            replace(branch, trunk=Trunk([]), operations=branch.chain[branch.chain.index(source) + 1 :])
            if source
            else branch
            for branch in self._branches_through(source)
        ]
        return [LeakFinder(branch, is_strict=True) for branch in branches]

    def _branches_through(self, source: Operation | None) -> list[Branch]:
        return [branch for branch in self._branches if source is None or source in branch.chain]

    def _all_exits(self, source: Operation | None, parts: Parts) -> list[_Exit]:
        """Where a value leaves that the input has, or that an operation has just written."""
        if self._is_exempt(parts):
            return []
        exits = []
        for branch, leaks in zip(self._branches_through(source), self._finders(source), strict=True):
            for leak in self._leaks_of(parts, leaks):
                step = leak.lookup.step if leak.lookup else f"{branch.output.topic} policy"
                in_tombstones = leak.place in (KEY, TOPIC) or leak.source.path.names[:1] == ("_kafka",)
                in_tombstones &= leak.place.names[:1] == ("_kafka",)
                places = [leak.lookup or branch, *_stateful_before(leak, leaks.branch)]
                exits += [_Exit(place, step, leak.where, in_tombstones) for place in places]
        return sorted(dict.fromkeys(exits), key=lambda exit: not exit.holds_for_tombstones)

    def _leaks_of(self, parts: Parts, leaks: LeakFinder) -> Iterator[Leak]:
        if parts[:1] != (_MESSAGE,):
            yield from leaks.of(_as_steps_see_it(parts, leaks))
            return
        path = _as_steps_see_it(("_kafka", *parts[1:]), leaks)
        yield from leaks.of_message(path)
        headers = HeaderFilter(leaks.branch.output, self._case_sensitive)
        if parts[1] == "headers" and headers.passing([[(str(parts[2]), None)]])[0]:
            yield Leak(ValueSource(path), FieldPath(path.parts[:2]), "a header that is kept")


class _PolicyGuard(Guard):
    """Fails the marked rows that reach one step or output, and has the step's results searched."""

    def __init__(
        self, watch: PolicyWatch, place: Place, marks: dict[int, tuple[_Exit, str]], inner: Guard | None
    ) -> None:
        self._watch, self._place, self._marks, self._inner = watch, place, marks, inner

    def before(self, incoming: Records, progress: BatchProgress) -> Records:
        rows = [scope.row for scope in incoming.scopes] if self._marks else []
        if self._marks and isinstance(branch := self._place, Branch) and branch.erases:
            rows += [
                scope.row
                for operation, stopped in incoming.stopped.items()
                if operation.effects.stops is Verdict.DELETED or branch.output.unmatched == "erase"
                for _, scope in stopped
                if scope.row in self._marks and self._marks[scope.row][0].holds_for_tombstones
            ]
        for row in filter(self._marks.__contains__, rows):
            exit, word = self._marks[row]
            progress.fail(row, exit.step, _violation(exit, word))
        if self._marks:  # A lookup asks for the keys of all the records that it is given, failed or not.
            unmarked = Records([], [], incoming.stopped)
            for record, scope in zip(incoming.records, incoming.scopes, strict=True):
                if scope.row not in self._marks:
                    unmarked.add(record, scope)
            incoming = unmarked
        return self._inner.before(incoming, progress) if self._inner else incoming

    def after(self, passed: Records) -> Records:
        if isinstance(self._place, Operation) and self._place in self._watch.sources:
            self._watch.search_results(self._place, passed)
        return self._inner.after(passed) if self._inner else passed


def _search(
    policy: PipelinePolicy,
    value: Value,
    parts: Parts,
    word: str | None,
    found: list[_Found],
    later_word: _LaterWord | None = None,
) -> None:
    """Adds each plain value that lies under a name with a hidden word. A null hides nothing."""
    if isinstance(value, dict):
        for name, inner in value.items():
            inner_word = word or policy.word_in(name)
            if inner_word or later_word or isinstance(inner, dict | list) or _may_be_json(_plain(inner)):
                _search(policy, inner, (*parts, name), inner_word, found, later_word)
    elif isinstance(value, list):
        elements = parts if parts[-1:] == (0,) else (*parts, 0)
        for element in value:
            _search(policy, element, elements, word, found, later_word)
    elif _may_be_json(text := _plain(value)) and (parsed := _parsed(text)):
        _search(policy, parsed, (*parts, _IN_TEXT), word, found, later_word)
    elif value is not None and (word := word or (later_word(parts) if later_word else None)):
        found.append(_Found(parts, word, value))


def _copies_in(value: Value, parts: Parts, hidden: list[_Found]) -> Iterator[_Found]:
    """Yields each plain value of a key or a header that repeats a hidden one, as `user:ada@example.org`."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from _copies_in(inner, (*parts, name), hidden)
    elif isinstance(value, list):
        for element in value:
            yield from _copies_in(element, (*parts, 0), hidden)
    else:
        text = str(_plain(value))
        yield from (_Found(parts, field.word, value) for field in hidden if _repeats(text, field.value))


def _repeats(text: str, value: Value) -> bool:
    piece = str(_plain(value))
    if len(piece) < _TELLING_LENGTH or piece not in text:
        return False
    if piece.isalpha():  # A word such as `mobile` stands in many texts.
        return piece == text.strip('"')
    return re.search(rf"(?<![^\W_]){re.escape(piece)}(?![^\W_])", text) is not None


def _plain(value: Value) -> Value:
    """A value without its type, and bytes as text."""
    plain = value.value if isinstance(value, Typed) else value
    return plain.decode(errors="replace") if isinstance(plain, bytes) else plain


def _may_be_json(value: Value) -> bool:
    return isinstance(value, str) and value.lstrip().startswith(("{", "["))


def _parsed(text: str) -> Value:
    try:
        return decode_value(text.encode())
    except RecordError:
        return None


def _as_steps_see_it(parts: Parts, leaks: LeakFinder) -> FieldPath:
    """The path of a value, or that of the text around it if no step parses that text."""
    seen: list[Part] = []
    for name in parts:
        if name != _IN_TEXT:
            seen.append(name)
        elif not leaks.parses(FieldPath(tuple(seen))):
            break
    return FieldPath(tuple(seen))


def _brings_names(effects: Effects) -> bool:
    """Whether an operation may write fields whose names the input's record does not show."""
    parses = any(formula.expression.computes_names for formula in effects.formulas)
    return bool(effects.tables or effects.decryption or effects.encoding is JsonText.PARSES or parses)


def _stateful_before(leak: Leak, branch: Branch) -> list[Operation]:
    """The steps with state that a record must not reach.

    What one remembers leaves later, and any may run the steps below it early, to learn of a delete.
    """
    return [
        step
        for step in branch.chain
        if isinstance(step, StatefulOperation) and (step.effects.writes or leak.lookup)
    ]


def _passes_tombstone(exit: _Exit) -> bool:
    return isinstance(exit.place, Branch) and exit.place.passes_tombstones and exit.holds_for_tombstones


def _violation(exit: _Exit, word: str) -> RecordError:
    """A field's name can be data, so the message has only the policy's word."""
    return RecordError(
        "POLICY_VIOLATION",
        f"the policy hides {word!r}, and such a field would leave in {exit.where}; {CURES}",
    )
