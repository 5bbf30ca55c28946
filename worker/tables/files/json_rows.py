"""Reads a lookup table's rows from a file of JSON Lines, or of one JSON array."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path

import msgspec

from worker.records.errors import RecordError
from worker.records.paths import MISSING, finder
from worker.records.types import DataType
from worker.records.values import Record
from worker.tables.files.lines import Entry, FileRows, text_lines
from worker.tables.layout import BadRow, Layout, TableError
from worker.tables.objects import decode_row, selector, typer

# An array is parsed whole, where JSON Lines are read one at a time.
LARGEST_ARRAY = 64 << 20


def read_json(file: Path, layout: Layout) -> FileRows:
    return FileRows(_entries(file, layout), layout)


def _entries(file: Path, layout: Layout) -> Iterator[Entry]:
    def survey(wanted: Callable[[DataType], bool]) -> Iterator[str]:
        finders = [finder(path.parts, layout.case_sensitive) for path, kind in layout.types if wanted(kind)]
        return (cell for _, row in _rows(file) for find in finders if type(cell := find(row)) is str)

    key_finders = [finder(path.parts, layout.case_sensitive) for path in layout.by]
    convert, select = typer(layout, survey), selector(layout)
    for line, row in _rows(file):
        try:
            row = convert(row)
            key = [find(row) for find in key_finders]
            if MISSING in key:
                name = str(layout.by[key.index(MISSING)])
                raise BadRow(f"the row has no field {name!r}; add it, or correct `by`")
        except (BadRow, RecordError) as problem:
            raise TableError(f"{file}:{line}: {problem}") from None
        if None not in key:
            yield line, key[0] if len(key) == 1 else tuple(key), select(row)


def _rows(file: Path) -> Iterator[tuple[int, Record]]:
    start = next(filter(None, map(str.strip, text_lines(file, LARGEST_ARRAY))), "")
    for line, text in _elements(file) if start.startswith("[") else enumerate(text_lines(file), 1):
        try:
            if not text.isspace():
                yield line, decode_row(text)
        except BadRow as problem:
            raise TableError(
                f"{file}:{line}: {problem}; put one whole JSON object on each line, or all in one array"
            ) from None


def _elements(file: Path) -> Iterator[tuple[int, str]]:
    """The text of each element of the array, with the line on which it starts."""
    data = bytearray()
    for text in text_lines(file, LARGEST_ARRAY):
        data += text.encode()
        if len(data) > LARGEST_ARRAY:
            raise TableError(f"{file}: the array is over {LARGEST_ARRAY >> 20} MiB; save it as JSON Lines")
    try:
        elements = msgspec.json.decode(data, type=list[msgspec.Raw])
    except (ValueError, RecursionError) as error:
        place = re.search(r"\(byte (\d+)\)$", str(error))
        line = 1 + data.count(b"\n", 0, int(place[1]) if place else len(data) - 1)
        problem = "is not valid JSON" if place else "has no end, so the file may be cut short"
        raise TableError(f"{file}:{line}: the array {problem}; correct it, or export it again") from None
    line, position = 1, 0
    for element in map(bytes, elements):
        start = data.index(element, position)
        line += data.count(b"\n", position, start)
        yield line, element.decode()
        line, position = line + element.count(b"\n"), start + len(element)
