"""`to_json`."""

import math
from collections.abc import Callable, Iterable
from operator import itemgetter
from typing import Annotated, Any

from worker.records.types import (
    BOOLEAN,
    FLOATING,
    MIXED,
    NULL,
    STRING,
    ArrayType,
    DataType,
    MapType,
    StructType,
    is_nested,
    is_numeric,
)
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import CONSTANT, Family
from worker.sql.functions.format_options import FormatOptions
from worker.sql.java.formatter import stored_text
from worker.sql.java.jackson import quoted
from worker.sql.json_text import encoder, leaf_text
from worker.sql.text_builder import TextBuilder

family = Family("JSON and URLs")

_Add = Callable[[str], None]
_Write = Callable[[Any, _Add], None]


@family.rule()
def to_json(call: Call, value: Code, options: Annotated[Code, CONSTANT] | None = None) -> Code:
    r"""A struct, array or map as JSON text. A struct's null fields are left out.

    The options are `ignoreNullFields`, `sortKeys`, `pretty`, `dateFormat`, `timestampFormat`,
    `timestampNTZFormat` and `timeZone`.

    to_json(named_struct('id', 7, 'site', null)) => "{\"id\":7}"
    to_json(array(date'2024-03-01'), map('dateFormat', 'dd.MM.yy')) => "[\"01.03.24\"]"
    """
    if not is_nested(value.type) and value.type is not NULL:
        raise call.wrong_type(value, "a STRUCT, ARRAY or MAP")
    write = _Writers(FormatOptions(call, options, "ignoreNullFields", "pretty", "sortKeys")).of(value.type, 0)

    def json_text(whole: Any) -> str:
        output = TextBuilder()
        write(whole, output.add)
        return output.finish()

    return call.apply(STRING, json_text, value)


class _Writers:
    def __init__(self, options: FormatOptions) -> None:
        self._options = options
        self._pretty = options.flag("pretty")
        self._sorted = options.flag("sortKeys")
        self._keeps_nulls = not options.flag("ignoreNullFields", default=True)

    def of(self, kind: DataType, depth: int) -> _Write:
        write = self._non_null(kind, depth)
        return lambda value, add: add("null") if value is None else write(value, add)

    def _non_null(self, kind: DataType, depth: int) -> _Write:
        match kind:
            case ArrayType(element):
                return self._array(self.of(element, depth))
            case MapType(key, entry):
                write = self.of(entry, depth + 1)
                return self._object(
                    lambda entries: ((stored_text(key, name), write, entries[name]) for name in entries),
                    depth,
                )
            case StructType(fields):
                writers = [(name, self.of(field, depth + 1)) for name, field in fields]
                return self._object(
                    lambda struct: (
                        (name, write, value)
                        for (name, write), value in zip(writers, struct, strict=True)
                        if value is not None or self._keeps_nulls
                    ),
                    depth,
                )
        text = self._leaf(kind)
        return lambda value, add: add(text(value))

    def _array(self, write_element: _Write) -> _Write:
        space = " " if self._pretty else ""

        def write(elements: list[Any], add: _Add) -> None:
            add("[")
            for index, element in enumerate(elements):
                add(f",{space}" if index else space)
                write_element(element, add)
            add(f"{space}]")

        return write

    def _object(self, members_of: Callable[[Any], Iterable[tuple[str, _Write, Any]]], depth: int) -> _Write:
        closing = "\n" + "  " * depth if self._pretty else ""
        space, opening = (" ", f"{closing}  ") if self._pretty else ("", "")

        def write(whole: Any, add: _Add) -> None:
            members = sorted(members_of(whole), key=itemgetter(0)) if self._sorted else [*members_of(whole)]
            add("{")
            for index, (name, write_value, value) in enumerate(members):
                add(f"{',' if index else ''}{opening}{quoted(name)}{space}:{space}")
                write_value(value, add)
            add(f"{closing if members else space}}}")

        return write

    def _leaf(self, kind: DataType) -> Callable[[Any], str]:
        if kind is STRING:
            return quoted
        if kind is MIXED:
            return lambda value: encoder()(value).decode()
        if kind in FLOATING:
            return lambda number: (str if math.isfinite(number) else quoted)(leaf_text(kind, number))
        if kind is BOOLEAN or is_numeric(kind):
            return lambda value: leaf_text(kind, value)
        write = self._options.leaf_writer(kind)
        return lambda value: quoted(write(value))
