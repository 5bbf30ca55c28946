"""What some JSON records have in common, and the regular expression that accepts all that is like them.

The expressions accept only valid JSON, written exactly as our own encoder would write it. So copying a
stretch of such text gives the same bytes as decoding and encoding it.
"""

import re
from dataclasses import dataclass
from enum import Enum
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import Self, TypeAlias

from worker.formats.json import encode_value
from worker.records.values import Spelled, Value

# Every optional field costs each record that lacks it a try.
MOST_OPTIONAL_FIELDS = 100

# All but quotes, backslashes and control characters, with the commonest range first.
CHARACTERS = r"[\]-\U0010ffff#-\[ !]*+"
_WHOLE = r"-?+(?!0[0-9])[0-9]++"


class Misfit(Exception):
    """No one layout holds these values."""


class Scalar(Enum):
    """No text is of two kinds, so a record that does not match fails in linear time."""

    TEXT = f'"{CHARACTERS}"'
    DECIMAL = rf"{_WHOLE}\.[0-9]++"
    INTEGER = r"(?:[1-9][0-9]{0,99}+|0|-[1-9][0-9]{0,99}+)"
    NULL = "null"
    BOOLEAN = "(?:true|false)"
    ESCAPED_TEXT = rf'"{CHARACTERS}(?:\\["\\nrt]{CHARACTERS})+"'
    SCIENTIFIC = rf"{_WHOLE}(?:\.[0-9]++|)[eE][-+]?+[0-9]++"


_SCALAR_OF_TEXT = re.compile("|".join(f"(?P<{kind.name}>{kind.value})" for kind in Scalar)).fullmatch


@dataclass(frozen=True)
class Field:
    name: str
    layout: "Layout"
    # Whether steps depend on its being there. If not, records with and without it can share a layout.
    matters: bool = False
    optional: bool = False

    @property
    def label(self) -> str:
        return f"{encode_value(self.name).decode()}:"

    @property
    def pattern(self) -> str:
        """For any field but the first."""
        pattern = f",{re.escape(self.label)}{pattern_of(self.layout)}"
        return f"(?:{pattern}|)" if self.optional else pattern


@dataclass(frozen=True)
class Object:
    """Fields in a fixed order. The first is never optional, so each of the others brings its own comma."""

    fields: tuple[Field, ...]
    # The names that have been seen side by side. Any order that keeps them all will do.
    neighbours: frozenset[tuple[str, str]]

    @classmethod
    def of(cls, fields: list[Field]) -> Self:
        return cls(tuple(fields), frozenset(pairwise(field.name for field in fields)))

    @property
    def first_name(self) -> str | None:
        return self.fields[0].name if self.fields else None


@dataclass(frozen=True)
class Array:
    """A fixed number of elements, since steps reach into them."""

    elements: tuple["Layout", ...]


@dataclass(frozen=True)
class Loose:
    """A value that no step reaches into: any of these scalars, objects and arrays of any length."""

    scalars: frozenset[Scalar] = frozenset()
    objects: tuple[Object, ...] = ()
    element: "Loose | None" = None  # With nothing in it, for arrays that were always empty.

    @classmethod
    def of(cls, value: Value) -> "Loose":
        if isinstance(value, dict):
            return cls(objects=(Object.of([Field(name, cls.of(each)) for name, each in value.items()]),))
        if isinstance(value, list):
            element = cls()
            for each in dict.fromkeys(map(cls.of, value)):
                element = _merged_loose(element, each)
            return cls(element=element)
        text = bytes(value) if isinstance(value, Spelled) else encode_value(value)
        if not (found := _SCALAR_OF_TEXT(text.decode())):
            raise Misfit  # Such as `-0`, or a control character.
        return cls(scalars=frozenset({Scalar[str(found.lastgroup)]}))


# None is a null where steps would have gone on into an object.
Layout: TypeAlias = Object | Array | Loose | None


def merged(first: Layout, second: Layout) -> Layout:
    """The layout that holds both, on which steps do just the same."""
    match first, second:
        case _ if first == second:
            return first
        case Object(), Object():
            return merged_objects(first, second)
        case Array(), Array() if len(first.elements) == len(second.elements):
            return Array(tuple(map(merged, first.elements, second.elements)))
        case Loose(), Loose():
            return _merged_loose(first, second)
    raise Misfit


def merged_objects(first: Object, second: Object) -> Object:
    needed = [[field.name for field in each.fields if field.matters] for each in (first, second)]
    if first.first_name != second.first_name or needed[0] != needed[1]:
        raise Misfit
    these, those = ({field.name: field for field in each.fields} for each in (first, second))
    neighbours = first.neighbours | second.neighbours
    order = TopologicalSorter(dict.fromkeys(these, ()))
    for before, after in sorted(neighbours):
        order.add(after, before)
    try:
        fields = tuple(_merged_field(these.get(name), those.get(name)) for name in order.static_order())
    except CycleError:
        raise Misfit from None
    if sum(field.optional for field in fields) > MOST_OPTIONAL_FIELDS:
        raise Misfit
    return Object(fields, neighbours)


def _merged_field(first: Field | None, second: Field | None) -> Field:
    if first and second:
        optional = first.optional or second.optional
        return Field(first.name, merged(first.layout, second.layout), first.matters, optional)
    only = first or second
    assert only
    return Field(only.name, only.layout, optional=True)


def _merged_loose(first: Loose, second: Loose) -> Loose:
    objects = {each.first_name: each for each in first.objects}
    for each in second.objects:
        objects[each.first_name] = merged_objects(objects.get(each.first_name, each), each)
    element = first.element or second.element
    if first.element and second.element:
        element = _merged_loose(first.element, second.element)
    return Loose(first.scalars | second.scalars, tuple(objects.values()), element)


def pattern_of(layout: Layout) -> str:
    """For a value that is copied or left out whole."""
    assert isinstance(layout, Loose)
    choices = [kind.value for kind in Scalar if kind in layout.scalars]
    for each in layout.objects:
        first = "".join(re.escape(field.label) + pattern_of(field.layout) for field in each.fields[:1])
        choices.append(rf"\{{{first}{''.join(field.pattern for field in each.fields[1:])}\}}")
    if layout.element == Loose():
        choices.append(r"\[\]")
    elif layout.element:
        element = pattern_of(layout.element)
        # The first form is quicker, but would double in length with each array inside another.
        short = not (layout.element.objects or layout.element.element)
        inside = f"(?:{element}(?:,{element})*|)" if short else rf"(?:{element}(?:,(?!\])|(?=\])))*"
        choices.append(rf"\[{inside}\]")
    return choices[0] if len(choices) == 1 else f"(?:{'|'.join(choices)})"
