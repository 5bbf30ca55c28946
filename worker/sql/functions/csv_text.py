"""`from_csv` and `to_csv`."""

import re
from collections.abc import Callable, Iterable
from itertools import repeat
from typing import Annotated, Any

from worker.records.types import BINARY, MIXED, NULL, STRING, ArrayType, DataType, MapType, StructType
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import CONSTANT, Family, Prepared
from worker.sql.errors import ExpressionError
from worker.sql.functions.format_options import FormatOptions
from worker.sql.functions.text_fields import field_reader, struct_schema
from worker.sql.limits import reserve_elements, reserve_text
from worker.sql.syntax.parser import parse_schema

family = Family("CSV and XML")

Options = Annotated[Code, CONSTANT]

LAYOUT = (
    "sep",
    "delimiter",
    "quote",
    "escape",
    "nullValue",
    "ignoreLeadingWhiteSpace",
    "ignoreTrailingWhiteSpace",
)
_BLANKS = "".join(map(chr, range(0x21)))


class CsvLayout:
    """How one line is split into fields, or joined from them."""

    def __init__(self, options: FormatOptions, *, trims: bool) -> None:
        separator = options.or_default("sep", options.or_default("delimiter", ","))
        self.separator = separator.replace("\\t", "\t")
        self.quote, self.escape = options.or_default("quote", '"'), options.or_default("escape", "\\")
        if not self.separator or len(self.quote) > 1 or len(self.escape) > 1:
            message = "a separator cannot be empty, and a quote or an escape is one character"
            raise ExpressionError("INVALID_OPTIONS", message)
        self.null = options.or_default("nullValue", "")
        self._leading = _BLANKS * options.flag("ignoreLeadingWhiteSpace", trims)
        self._trailing = _BLANKS * options.flag("ignoreTrailingWhiteSpace", trims)
        quote, escape, between = map(re.escape, (self.quote or "\0", self.escape or "\0", self.separator))
        blanks = rf"(?:(?!{between})[\0- ])*+"
        inside = f"(?:{escape}[{quote}{escape}]|[^{quote}])*+"
        quoted = f"{blanks if self._leading else ''}{quote}({inside})(?:{quote}{blanks}|\\Z)"
        self._field = re.compile(f"(?:{quoted}|(.*?))(?:({between})|\\Z)", re.DOTALL)
        self._escaped = re.compile(f"{escape}([{quote}{escape}])")

    def trimmed(self, field: str) -> str:
        return field.lstrip(self._leading).rstrip(self._trailing)

    def split(self, line: str) -> list[str]:
        """Python's `csv` would take the backslash out of `C:\\temp`, and has no separators such as `||`."""
        if not self.quote or self.quote not in line:
            fields = line.split(self.separator)
            return [*map(self.trimmed, fields)] if self._leading or self._trailing else fields
        fields = []
        for found in self._field.finditer(line):
            quoted, bare, separator = found.groups()
            fields.append(self.trimmed(bare) if quoted is None else self._escaped.sub(r"\1", quoted))
            if not separator:
                break
        return fields

    def quoted(self, field: str, always: bool) -> str:
        if not (always or any(mark in field for mark in (self.separator, self.quote or "\n", "\n", "\r"))):
            return field
        if self.escape != self.quote:
            field = field.replace(self.escape, self.escape * 2)
        return self.quote + field.replace(self.quote, self.escape + self.quote) + self.quote


@family.rule(spends=True)
def from_csv(
    call: Call,
    line: Annotated[Code, STRING],
    schema: Annotated[Code, STRING, CONSTANT, Prepared(parse_schema)],
    options: Options | None = None,
) -> Code:
    """Reads one line of CSV as a struct. A field that is empty, missing or does not fit its type is null.

    The options are `sep`, `quote`, `escape` (a backslash, so set it to `"` for doubled quotes), `nullValue`,
    `ignoreLeadingWhiteSpace`, `ignoreTrailingWhiteSpace`, and those of `from_json` for mode and times.

    from_csv('7,"Oslo, NO",x', 'id INT, site STRING, lat DOUBLE') => {"id":7,"site":"Oslo, NO","lat":null}
    from_csv('a;1.5', 'id STRING, lat DOUBLE', map('sep', ';')) => {"id":"a","lat":1.5}
    """
    kind = struct_schema(call, schema)
    chosen = FormatOptions(call, options, "mode", "columnNameOfCorruptRecord", *LAYOUT)
    layout = CsvLayout(chosen, trims=False)
    fails_fast, corrupt = chosen.fails_fast(), chosen.corrupt_index(kind)
    readers = [
        field_reader(call, field, chosen) for at, (_, field) in enumerate(kind.fields) if at != corrupt
    ]

    def parse(written: str) -> tuple[Any, ...]:
        fields = layout.split(written)
        reserve_elements(len(fields) + len(readers))
        fits, row = len(fields) == len(readers), [None] * len(readers)
        for index, (read, field) in enumerate(zip(readers, fields, strict=False)):
            if field and field != layout.null:
                row[index] = value = read(field)
                fits &= value is not None
        if fails_fast and not fits:
            raise ExpressionError("MALFORMED_RECORD_IN_PARSING", "the text is not CSV that fits the schema")
        return (
            tuple(row)
            if corrupt is None
            else (*row[:corrupt], None if fits else written or None, *row[corrupt:])
        )

    return call.apply(kind, parse, line)


@family.rule()
def to_csv(call: Call, struct: Code, options: Options | None = None) -> Code:
    r"""A struct as one line of CSV. Blanks around a text are dropped.

    The options are those of `from_csv` but for mode, and `quoteAll` and `emptyValue`.

    to_csv(named_struct('id', 7, 'note', null, 'site', 'Oslo, NO')) => "7,,\"Oslo, NO\""
    """
    if not isinstance(struct.type, StructType) and struct.type is not NULL:
        raise call.wrong_type(struct, "a STRUCT")
    chosen = FormatOptions(call, options, "quoteAll", "emptyValue", *LAYOUT)
    layout, quotes_all = CsvLayout(chosen, trims=True), chosen.flag("quoteAll")
    empty = chosen.or_default("emptyValue", '""')
    fields = struct.type.fields if isinstance(struct.type, StructType) else ()
    writers = [_writer(call, kind, chosen) for _, kind in fields]

    def field_text(write: Callable[[Any], str], value: Any) -> str:
        if value is None:
            return layout.quoted(layout.null, quotes_all)
        text = layout.trimmed(write(value))
        return layout.quoted(text, quotes_all) if text else empty

    def line(values: tuple[Any, ...]) -> str:
        texts = [*map(field_text, writers, values)]
        if texts and texts[0].startswith("#"):  # A reader could take the line for a comment.
            texts[0] = layout.quoted(texts[0], always=True)
        reserve_text(sum(map(len, texts)))
        return layout.separator.join(texts)

    return call.apply(STRING, line, struct)


def _writer(call: Call, kind: DataType, options: FormatOptions) -> Callable[[Any], str]:
    if kind is BINARY:
        return lambda data: f"[{data.hex(' ').upper()}]"
    match kind:
        case ArrayType(element):
            write = _writer(call, element, options)
            return lambda elements: f"[{_listed(zip(repeat(write), elements, strict=False))}]"
        case StructType(fields):
            writers = [_writer(call, field, options) for _, field in fields]
            return lambda struct: f"{{{_listed(zip(writers, struct, strict=True))}}}"
    if kind in (STRING, MIXED) or isinstance(kind, MapType):
        return call.converter(kind, STRING)
    return options.leaf_writer(kind)


def _listed(parts: Iterable[tuple[Callable[[Any], str], Any]]) -> str:
    """Spark leaves out a null, with the blank before it."""
    texts = ("" if part is None else " " * bool(at) + write(part) for at, (write, part) in enumerate(parts))
    return ",".join(texts)
