"""Parses and prints field paths such as `a.b[0].c`, and reads the values that they name."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeAlias

from worker.records.getters import MISSING, getter
from worker.records.names import EVERY_FIELD, fold
from worker.records.values import Value

__all__ = [
    "EVERY_TOP_FIELD",
    "MISSING",
    "RECORD",
    "FieldPath",
    "Part",
    "Reader",
    "finder",
    "leaves",
    "reader",
]

Part: TypeAlias = str | int
Reader: TypeAlias = Callable[[Value], Value]

MAX_PARTS = 100

_SEGMENT = re.compile(r"(?:`((?:[^`]|``)*)`|([^.`\[\]]+))((?:\[[0-9]{1,9}\])*)(\.|\Z)")


@dataclass(frozen=True, slots=True)
class FieldPath:
    """The names and array positions that lead to a field. The empty path is the record itself."""

    parts: tuple[Part, ...]
    # Every name was in backticks, which says that the path means just what it spells.
    is_quoted: bool = field(default=False, compare=False)
    # The names that were in backticks.
    quoted_names: frozenset[str] = field(default=frozenset(), compare=False)

    @classmethod
    def parse(cls, text: str) -> Self:
        parts: list[Part] = []
        position, is_quoted, quoted_names = 0, True, set[str]()
        while found := _SEGMENT.match(text, position):
            quoted, bare, indexes, dot = found.groups()
            parts.append(EVERY_FIELD if bare == "*" else bare or quoted.replace("``", "`"))
            is_quoted &= bare in (None, "*")
            if bare is None:
                quoted_names.add(str(parts[-1]))
            parts.extend(map(int, re.findall("[0-9]+", indexes)))
            if len(parts) > MAX_PARTS:
                raise ValueError(f"a field path has at most {MAX_PARTS} parts")
            if not dot:
                return cls(tuple(parts), is_quoted, frozenset(quoted_names))
            position = found.end()
        raise ValueError(
            f"{text!r} is not a field path; write a.b for a nested field, a[0].b for one element, "
            "a.b for every element, and `a.b` in backticks for a name with a dot or bracket"
        )

    def __str__(self) -> str:
        return "".join(map(_spell, self.parts)).removeprefix(".")

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(part for part in self.parts if isinstance(part, str))

    @property
    def has_positions(self) -> bool:
        return any(isinstance(part, int) for part in self.parts)

    @property
    def parent(self) -> "FieldPath":
        """The path of the object that holds this path's last name."""
        last = max(index for index, part in enumerate(self.parts) if isinstance(part, str))
        return FieldPath(self.parts[:last])

    def below(self, depth: int) -> "FieldPath":
        """What the path has after so many names."""
        ends = [0, *(index + 1 for index, part in enumerate(self.parts) if isinstance(part, str))]
        return FieldPath(self.parts[ends[depth] :])

    def quoted(self) -> str:
        """Returns the path's text with every name in backticks."""
        return "".join(_spell(part, quoted=True) for part in self.parts).removeprefix(".")

    def folded(self, case_sensitive: bool) -> tuple[Part, ...]:
        return tuple(fold(part, case_sensitive) if isinstance(part, str) else part for part in self.parts)

    def lies_in(self, other: "FieldPath") -> bool:
        """Whether this path is `other` or lies inside it, in any letter case and at any array position."""
        return len(self.names) >= len(other.names) and self.overlaps(other)

    def overlaps(self, other: "FieldPath") -> bool:
        """Whether either path could lie inside the other, in any letter case and at any array position."""
        return all(
            part == other_part
            or EVERY_FIELD in (part, other_part)
            or fold(part, False) == fold(other_part, False)
            for part, other_part in zip(self.names, other.names, strict=False)
        )

    def covers(self, other: "FieldPath", case_sensitive: bool) -> bool:
        """Whether everything that `other` names is certain to lie inside what this path names."""
        pairs = zip(self.parts, other.names, strict=False)
        return len(self.parts) <= len(other.names) and all(
            isinstance(part, str)
            and (part == EVERY_FIELD or fold(part, case_sensitive) == fold(other_part, case_sensitive))
            for part, other_part in pairs
        )


RECORD = FieldPath(())
EVERY_TOP_FIELD = FieldPath((EVERY_FIELD,))


def leaves(value: Value, parts: tuple[Part, ...] = ()) -> Iterator[tuple[FieldPath, Value]]:
    """Each leaf with its path. An array without objects or arrays in it counts as one leaf."""
    if isinstance(value, dict) and (value or not parts):
        for name, inner in value.items():
            yield from leaves(inner, (*parts, name))
    elif isinstance(value, list) and any(isinstance(element, dict | list) for element in value):
        for index, element in enumerate(value):
            yield from leaves(element, (*parts, index))
    else:
        yield FieldPath(parts), value


def _spell(part: Part, quoted: bool = False) -> str:
    if isinstance(part, int):
        return f"[{part}]"
    if part == EVERY_FIELD:
        return ".*"
    if part and not quoted and not re.search(r"[.`\[\]*]", part):
        return f".{part}"
    return f".`{part.replace('`', '``')}`"


def reader(names: Sequence[Part], case_sensitive: bool) -> Reader:
    """Returns a function that reads as Spark does: a missing field is null, and a scalar's is an error."""
    return getter(names, case_sensitive, strict=True).get


def finder(parts: Sequence[Part], case_sensitive: bool, *, twins: bool = False) -> Reader:
    """Returns a function that reads as steps do: what is not there, for whatever reason, is MISSING."""
    return getter(parts, case_sensitive, strict=False, twins=twins).get
