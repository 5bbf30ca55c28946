"""Notes in the group's commits how fields were hashed, which no digest shows once its input has expired."""

import hashlib
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress

from worker.jobs.fingerprints import CURRENT, stored
from worker.kafka.offsets import Commits
from worker.operations.aggregating import Aggregating
from worker.planning.plan import Plan
from worker.records.errors import RecordError
from worker.records.values import Value
from worker.sql.digest import WHOLE_VALUES

# In a commit's metadata. Each entry is `HOUR:NOTE,NOTE`: these held until that hour since the epoch.
DIGESTS = "digests"
MOST_NOTES = 150  # A broker takes 4,096 bytes of metadata.
MOST_FIELDS = 100  # With more hashed fields, each note stands for any field of its output.
_ANY_FIELD = ""
# A note is a field's code, and then a hash function's code or else this.
WHOLE = "whole"
# The note of results that were published before the group had a fingerprint.
UNRECORDED = "unrecorded"
# The note that stands for those which no longer fit.
FORGOTTEN = "forgotten"
_HOUR_MS = 3_600_000


class DigestHistory(Mapping[str, str]):
    """As a mapping, the metadata that a commit must carry now."""

    def __init__(self, commits: Commits | None = None) -> None:
        self._until: dict[str, int] = {}
        self._in_use: list[tuple[str, str, str]] = []
        self._has_secret = False
        self._noted_until, self._metadata = 0, dict[str, str]()
        self.learn(commits or {})

    def follow(self, plan: Plan) -> None:
        """Makes every commit note the plan's hash functions, and the fields that it has hashed whole."""
        hashed = list(_functions(plan))
        self._in_use = [
            (name, _field_code(topic, name if len(hashed) <= MOST_FIELDS else _ANY_FIELD), code)
            for topic, name, code in hashed
        ]
        self._has_secret, self._noted_until = plan.pipeline.needs_secret, 0

    def learn(self, commits: Commits) -> None:
        for entry in stored(commits, DIGESTS):
            hour, _, notes = entry.partition(":")
            self._note(notes.split(","), int(hour))
        if self._has_secret and commits and not stored(commits, CURRENT):
            self.note_unrecorded()

    def note_unrecorded(self) -> None:
        self._note([UNRECORDED], _next_hour())

    def is_unrecorded(self, timestamp: int) -> bool:
        """Whether a record with this timestamp may be from before the group's first fingerprint."""
        return UNRECORDED in self._since(timestamp)

    def was_whole(self, topic: str, names: Collection[str], timestamp: int) -> bool:
        """Whether a record with this timestamp may have the digest of an array or object in such a field."""
        return any(field + WHOLE in self._since(timestamp) for field in _field_codes(topic, names))

    def had_other_function(
        self, topic: str, names: Collection[str], timestamp: int, plans: Iterable[Plan]
    ) -> bool:
        """Whether a record with this timestamp may have a digest of such a field that no plan gives."""
        fields, since = _field_codes(topic, names), self._since(timestamp)
        known = {
            code for plan in plans for to, name, code in _functions(plan) if _field_code(to, name) in fields
        }
        codes = {note[len(fields[0]) :] for note in since if note.startswith(fields)}
        return FORGOTTEN in since or bool(codes - known - {WHOLE})

    def _since(self, timestamp: int) -> set[str]:
        return {note for note, hour in self._until.items() if hour * _HOUR_MS >= timestamp}

    def _note(self, notes: Iterable[str], hour: int) -> None:
        for note in notes:
            if hour > self._until.get(note, 0):
                self._until[note], self._metadata = hour, {}

    def _current(self) -> dict[str, str]:
        if (hour := _next_hour()) != self._noted_until:
            self._note((field + code for _, field, code in self._in_use), hour)
            self._noted_until = hour
        if self._in_use and (names := WHOLE_VALUES.take_fields()):
            self._note((field + WHOLE for name, field, _ in self._in_use if name in names), hour)
        if self._until and not self._metadata:
            self._metadata = {DIGESTS: _encode(self._until)}
        return self._metadata

    def __getitem__(self, name: str) -> str:
        return self._current()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._current())

    def __len__(self) -> int:
        return len(self._current())


def _next_hour() -> int:
    """At least an hour from now, since a record's timestamp may come from a clock that is ahead."""
    return int(time.time() * 1000) // _HOUR_MS + 2


def _encode(until: Mapping[str, int]) -> str:
    """Where there are too many notes, the oldest become one, which says that their records are unknown."""
    newest = sorted(until.items(), key=lambda item: (-item[1], item[0]))
    by_hour: dict[int, list[str]] = {}
    for note, hour in newest[:MOST_NOTES] + [(FORGOTTEN, hour) for _, hour in newest[MOST_NOTES:][:1]]:
        by_hour.setdefault(hour, []).append(note)
    return " ".join(f"{hour}:{','.join(notes)}" for hour, notes in by_hour.items())


def _functions(plan: Plan) -> Iterator[tuple[str, str, str]]:
    """Yields each field that an output hashes alone: the topic, the field's name and its function's code."""
    for branch in plan.branches:
        digests = filter(None, (operation.effects.digest for operation in branch.chain))
        hashed: list[tuple[str, Callable[[str], Value]]] = [(path.names[-1], of) for path, of in digests]
        groups = [formula for step in branch.chain if isinstance(step, Aggregating) for formula in step.by]
        for formula in filter(None, (branch.key, *groups)):
            if names := formula.expression.digest_of:
                hashed.append((names[-1], formula.expression.evaluate))
        for name, of in hashed:
            with suppress(RecordError):
                yield branch.output.topic, name, _code(str(of("tailrace")), 5)


def _field_codes(topic: str, names: Collection[str]) -> tuple[str, ...]:
    return tuple(_field_code(topic, name) for name in (*names, _ANY_FIELD))


def _field_code(topic: str, name: str) -> str:
    return _code(f"{topic} {name.lower()}", 5)


def _code(text: str, length: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]
