"""Cuts the text of a layout into slots, and writes records that are made of those slots."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import TypeAlias

import msgspec

from worker.formats.json import encode_value
from worker.formats.splicing.layout import CHARACTERS, Array, Layout, Loose, Object, Scalar, pattern_of
from worker.records.values import Record, Spelled, Value
from worker.sql.code import Program
from worker.sql.digest import spelled_double_text

_decode_scalar = msgspec.json.Decoder(float_hook=Spelled).decode
_decode_number = msgspec.json.Decoder().decode


@dataclass(eq=False)
class Slot:
    """A place where records of one layout differ: a value, or all of an optional field with its comma."""

    number: int
    name: str
    before: str  # The fixed text since the last slot.
    pattern: str
    scalars: frozenset[Scalar]
    optional: bool

    @property
    def is_text(self) -> bool:
        """If so, its quotes are part of the fixed text, and what it captures is the value."""
        return self.pattern == CHARACTERS


@dataclass
class Source:
    """Python code that gives JSON text."""

    code: str


@dataclass
class _Members:
    """An object's fields, each after a comma, where the first may be absent."""

    pieces: "list[Piece]"


Piece: TypeAlias = str | Slot | Source | _Members


class Template:
    """First tell it all that is read and written, then ask for code: each use decides what is captured."""

    def __init__(self, layout: Object, program: Program) -> None:
        self._program = program
        self._slots: list[Slot] = []
        self._fixed = ""
        self._cuts: set[int] = set()
        self._captured: set[int] = set()
        # A record of this layout, with a slot for each leaf.
        self.specimen: Record = self._lay_out(layout, "record")

    def _lay_out(self, layout: Layout, name: str) -> Value:
        if layout is None:
            self._fixed += "null"
            return None
        if isinstance(layout, Loose):
            if layout != Loose(frozenset({Scalar.TEXT})):
                return self._slot(name, pattern_of(layout), layout.scalars)
            self._fixed += '"'
            slot = self._slot(name, CHARACTERS, layout.scalars)
            self._fixed = '"'
            return slot
        return self._array(layout, name) if isinstance(layout, Array) else self._object(layout)

    def _array(self, layout: Array, name: str) -> list[Value]:
        elements: list[Value] = []
        self._fixed += "["
        for element in layout.elements:
            self._fixed += "," if elements else ""
            elements.append(self._lay_out(element, name))
        self._fixed += "]"
        return elements

    def _object(self, layout: Object) -> Record:
        fields: Record = {}
        self._fixed += "{"
        for field in layout.fields:
            if field.optional:
                fields[field.name] = self._slot(field.name, field.pattern, frozenset(), optional=True)
            else:
                self._fixed += f",{field.label}" if fields else field.label
                fields[field.name] = self._lay_out(field.layout, field.name)
        self._fixed += "}"
        return fields

    def _slot(self, name: str, pattern: str, scalars: frozenset[Scalar], optional: bool = False) -> Slot:
        self._slots.append(Slot(len(self._slots), name, self._fixed, pattern, scalars, optional))
        self._fixed = ""
        return self._slots[-1]

    def read(self, slot: Slot, *, keep_spelling: bool) -> tuple[str, type | None]:
        """Code for the slot's value, and its class if that is always the same."""
        self._capture(slot.number, slot.number)
        text = self._variable(slot)
        if slot.is_text:
            return text, str
        if slot.scalars == {Scalar.INTEGER}:
            return f"{self._program.bind(_decode_number)}({text})", int
        if slot.scalars == {Scalar.DECIMAL, Scalar.INTEGER} and not keep_spelling:
            return f"{self._program.bind(_decode_number)}({text})", None
        if slot.scalars <= {Scalar.DECIMAL, Scalar.SCIENTIFIC}:
            kind, parse = (Spelled, Spelled) if keep_spelling else (float, _decode_number)
            return f"{self._program.bind(parse)}({text})", kind
        return f"{self._program.bind(_decode_scalar)}({text})", None

    def read_text(self, slot: Slot) -> str | None:
        """Code for the text that a digest takes of the slot's value, if it is always a string or a number."""
        self._capture(slot.number, slot.number)
        text = self._variable(slot)
        if slot.is_text or slot.scalars == {Scalar.INTEGER}:
            return text
        double = f"{self._program.bind(spelled_double_text)}({text})"
        if slot.scalars == {Scalar.DECIMAL}:
            # The commonest of that function's cases, without the call.
            return f'({text} if len({text}) < 9 and {text} > "1" and {text}[-1] != "0" else {double})'
        if slot.scalars == {Scalar.DECIMAL, Scalar.INTEGER}:
            return f'({double} if "." in {text} else {text})'
        return double if slot.scalars <= {Scalar.DECIMAL, Scalar.SCIENTIFIC} else None

    def write(self, record: Record, leaf: Callable[[Value], list[str | Source]]) -> Callable[[], str]:
        """Gives what will give the code for the record's text. `leaf` writes what is not a slot."""
        pieces = self._noted(_pieces(record, leaf))
        return lambda: self._code(pieces)

    def _noted(self, loose_pieces: Iterator[Piece] | list[Piece]) -> list[Piece]:
        """Finds the stretches in which slots follow each other just as they do in the input."""
        pieces: list[Piece] = []
        for is_fixed, alike in groupby(loose_pieces, lambda piece: isinstance(piece, str)):
            run = list(alike)
            pieces += ["".join(map(str, run))] if is_fixed else run
        stretches: list[list[int]] = []
        for index, piece in enumerate(pieces):
            if isinstance(piece, _Members):
                piece.pieces = self._noted(piece.pieces)
            elif isinstance(piece, Slot):
                lead = [self._slots[piece.number - 1], *filter(None, [piece.before])]
                if piece.number and pieces[max(0, index - len(lead)) : index] == lead:
                    stretches[-1][1] = piece.number
                else:
                    stretches.append([piece.number, piece.number])
        for first, last in stretches:
            self._capture(first, last)
        return pieces

    def _capture(self, first: int, last: int) -> None:
        self._cuts |= {first, last + 1}
        self._captured.update(range(first, last + 1))

    def _code(self, pieces: list[Piece]) -> str:
        parts: list[str] = []
        for piece in pieces:
            if isinstance(piece, str):
                parts.append(self._program.bind(piece))
            elif isinstance(piece, Source):
                parts.append(piece.code)
            elif isinstance(piece, _Members):
                parts.append(f"{self._code(piece.pieces)}[1:]")
            elif piece.number in self._cuts:
                parts.append(self._variable(piece))
            elif piece.before:
                parts.pop()  # The capture that began at an earlier slot holds this one, and what is between.
        return f'"".join(({", ".join(parts)},))'

    @property
    def pattern(self) -> str:
        parts = []
        for slot in self._slots:
            captured = slot.number in self._captured
            opening = "(" if captured and slot.number in self._cuts else ""
            closing = ")" if captured and slot.number + 1 in self._cuts else ""
            parts.append(f"{re.escape(slot.before)}{opening}{slot.pattern}{closing}")
        return "".join(parts) + re.escape(self._fixed)

    @property
    def variables(self) -> list[str]:
        """A name for each group of the pattern."""
        return [self._variable(self._slots[number]) for number in sorted(self._cuts & self._captured)]

    @staticmethod
    def _variable(slot: Slot) -> str:
        return f"in_{slot.number}_{re.sub('[^A-Za-z0-9]', '', slot.name)[:20]}"


def _pieces(value: Value, leaf: Callable[[Value], list[str | Source]]) -> Iterator[Piece]:
    if isinstance(value, Slot):
        yield from ('"', value, '"') if value.is_text else (value,)
    elif isinstance(value, list):
        yield "["
        for index, element in enumerate(value):
            yield "," if index else ""
            yield from _pieces(element, leaf)
        yield "]"
    elif isinstance(value, dict):
        members: list[Piece] = []
        for name, field in value.items():
            if isinstance(field, Slot) and field.optional:
                members.append(field)
            else:
                members += [",", f"{encode_value(name).decode()}:", *_pieces(field, leaf)]
        yield "{"
        yield from [_Members(members)] if members and members[0] != "," else members[1:]
        yield "}"
    else:
        yield from leaf(value)
