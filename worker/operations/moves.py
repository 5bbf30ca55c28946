"""Describes how an operation moves a field, and maps paths through that move in both directions."""

from collections.abc import Iterator
from dataclasses import dataclass

from worker.records.paths import FieldPath


@dataclass(frozen=True)
class Move:
    """A value that changes its place, and nothing else."""

    old: FieldPath
    new: FieldPath

    def __iter__(self) -> Iterator[FieldPath]:
        return iter((self.old, self.new))

    def after(self, path: FieldPath) -> list[FieldPath]:
        """Where the move may put the value at a path, the likeliest place first. Empty if it leaves it."""
        return [_rebased(path, self.old, self.new)] if path.lies_in(self.old) else []

    def before(self, path: FieldPath) -> list[FieldPath]:
        """From where the move may have brought the value at a path, or a part of that value."""
        if path.lies_in(self.new):
            return [_rebased(path, self.new, self.old)]
        return [self.old] if path.overlaps(self.new) else []

    def fills(self, path: FieldPath) -> bool:
        """Whether the moved value takes the place of what was at a path."""
        return path.lies_in(self.new)


@dataclass(frozen=True)
class WholeMove(Move):
    """A value that a reader must build whole, since each field of an object there becomes a record."""


@dataclass(frozen=True)
class EntryMove(WholeMove):
    """An object whose fields may each become a `key` and a `value`, so that any may be in either."""

    def before(self, path: FieldPath) -> list[FieldPath]:
        return [*super().before(path), self.old] if path.lies_in(self.new) else super().before(path)


def _rebased(path: FieldPath, start: FieldPath, end: FieldPath) -> FieldPath:
    """A path that lies in `start`, as it reads in `end`. It keeps its element of an array around both."""
    shared = 0
    for start_part, end_part in zip(start.parts[:-1], end.parts[:-1], strict=False):
        if start_part != end_part or isinstance(start_part, int):
            break
        shared += 1
    holder = end.parts[:shared]
    if shared and isinstance(start.parts[shared], str) and isinstance(end.parts[shared], str):
        holder = FieldPath(path.parts[: len(path.parts) - len(path.below(shared + 1).parts)]).parent.parts
    return FieldPath(holder + end.parts[shared:] + path.below(len(start.names)).parts)
