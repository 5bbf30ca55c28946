"""The moves that take an object apart, whose fields only a record shows: those of `merge` and `flatten`."""

from dataclasses import dataclass
from itertools import combinations, pairwise, takewhile
from typing import Self

from worker.operations.moves import Move
from worker.records.names import EVERY_FIELD, fold
from worker.records.paths import FieldPath, Part

# A name with more separators than this is taken apart only at one of them, or at all.
_MOST_CUTS = 5


@dataclass(frozen=True)
class Spread(Move):
    """The fields of the object at `old` go to the object that holds it, so `new` ends in `*`."""

    @property
    def holder(self) -> FieldPath:
        return self.old.parent

    def new_name(self, names: tuple[str, ...]) -> str:
        """The name that a field gets, by the names that lead to it from the holder."""
        raise NotImplementedError

    def fills(self, path: FieldPath) -> bool:
        return False

    def may_overwrite(self, path: FieldPath) -> bool:
        """Whether the value at a path that lies outside `old` may be another one afterwards."""
        return path.overlaps(self.old)

    def _split(self, path: FieldPath) -> tuple[tuple[Part, ...], tuple[Part, ...]]:
        """The parts that lead to the holder, and those within it. These are empty for a path elsewhere."""
        if not path.lies_in(self.new):
            return path.parts, ()
        depth = len(path.parts) - len(path.below(len(self.new.names)).parts) - 1
        return path.parts[:depth], path.parts[depth:]


@dataclass(frozen=True)
class Merging(Spread):
    """Each field of one object takes a place in the holder, and the object goes."""

    prefix: str
    overwrites: bool

    @classmethod
    def of(cls, field: FieldPath, prefix: str, *, overwrites: bool) -> Self:
        return cls(field, FieldPath((*field.parent.parts, EVERY_FIELD)), prefix, overwrites)

    def new_name(self, names: tuple[str, ...]) -> str:
        return self.prefix + names[1]

    def after(self, path: FieldPath) -> list[FieldPath]:
        outer, inner = self._split(path)
        if not (path.lies_in(self.old) and inner[1:] and isinstance(name := inner[1], str)):
            return []
        return [FieldPath((*outer, name if name == EVERY_FIELD else self.prefix + name, *inner[2:]))]

    def before(self, path: FieldPath) -> list[FieldPath]:
        outer, inner = self._split(path)
        if not inner:
            return []
        if (name := str(inner[0])) != EVERY_FIELD:
            if not fold(name, False).startswith(fold(self.prefix, False)):
                return []
            name = name[len(self.prefix) :]
        return [FieldPath((*outer, self.old.parts[-1], name, *inner[1:]))]

    def may_overwrite(self, path: FieldPath) -> bool:
        return super().may_overwrite(path) or (self.overwrites and bool(self.before(path)))

    def unprefixed(self, path: FieldPath) -> list[FieldPath]:
        """Where a field is that would be at the path, were there no prefix."""
        outer, inner = self._split(path)
        if not (self.prefix and inner) or inner[0] == EVERY_FIELD:
            return []
        return [FieldPath((*outer, f"{self.prefix}{inner[0]}", *inner[1:]))]


@dataclass(frozen=True)
class Flattening(Spread):
    """Each value that objects alone lead to gets their names, joined. What lies in an array stays there."""

    separator: str

    @classmethod
    def of(cls, field: FieldPath | None, separator: str) -> Self:
        field = field or FieldPath((EVERY_FIELD,))
        return cls(field, FieldPath((*field.parent.parts, EVERY_FIELD)), separator)

    def new_name(self, names: tuple[str, ...]) -> str:
        return self.separator.join(names)

    def after(self, path: FieldPath) -> list[FieldPath]:
        """Any of the path's names may be an array's, so the last place is the path itself."""
        if not path.lies_in(self.old):
            return []
        outer, inner = self._split(path)
        names = FieldPath(
            tuple(takewhile(lambda part: isinstance(part, str) and part != EVERY_FIELD, inner))
        ).names
        joined = [(*outer, self.new_name(names[:end]), *inner[end:]) for end in range(len(names), 1, -1)]
        return [*map(FieldPath, joined), path]

    def before(self, path: FieldPath) -> list[FieldPath]:
        outer, inner = self._split(path)
        pieces = tuple(str(inner[0]).split(self.separator)) if inner else ()
        gaps = range(1, len(pieces))
        counts = gaps if len(gaps) <= _MOST_CUTS else (1, len(gaps))
        nested = [
            [self.new_name(pieces[start:end]) for start, end in pairwise((0, *cuts, len(pieces)))]
            for count in counts
            for cuts in combinations(gaps, count)
        ]
        paths = [FieldPath((*outer, *names, *inner[1:])) for names in nested if all(names)]
        return [earlier for earlier in paths if earlier.lies_in(self.old)]
