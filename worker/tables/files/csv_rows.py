"""A table in CSV, as spreadsheets save it."""

import csv
import re
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

from worker.records.paths import FieldPath
from worker.records.types import DataType
from worker.records.values import Record, Value
from worker.tables.files.cells import Conventions
from worker.tables.files.csv_header import Header, column_name, find_header
from worker.tables.files.lines import text_lines
from worker.tables.layout import BadRow, Contents, Layout, TableError

# What a spreadsheet makes of a long id that it has taken for a number.
_is_rounded_id = re.compile(r"\d[.,]\d+E\+\d\d").fullmatch


def read_csv(file: Path, layout: Layout) -> Contents:
    assert layout.by is not None
    header = find_header(file, layout.by)
    wanted = layout.fields or [FieldPath((name,)) for name in header.names if name]
    columns = {column_name(path): header.position(path) for path in wanted}
    types = {header.position(path): kind for path, kind in layout.types}
    return Contents(
        _entries(header, header.position(layout.by), columns, types, layout.timezone),
        tuple((FieldPath((name,)), types[index]) for name, index in columns.items() if index in types),
        tuple(columns),
    )


def _entries(
    header: Header, key: int, columns: dict[str, int], types: dict[int, DataType], timezone: str
) -> Iterator[tuple[Value, Record]]:
    def survey(wanted: Callable[[DataType], bool]) -> Iterator[str]:
        indexes = [index for index, kind in types.items() if wanted(kind)]
        return (cells[index] for _, cells in _rows(header, key) for index in indexes)

    # Spreadsheets choose semicolons where the comma marks decimals.
    conventions = Conventions(survey, timezone, usual_mark=None if header.separator == ";" else ".")
    readers = [(index, conventions.reader(header.names[index], kind)) for index, kind in types.items()]
    for line, cells in _rows(header, key):
        values: list[Value] = cells
        try:
            if "E+" in cells[key] and _is_rounded_id(cells[key]):
                raise BadRow("a spreadsheet has rounded the key, as in 1.23E+11; format its column as text")
            for index, read in readers:
                values[index] = read(cells[index])
        except BadRow as problem:
            raise TableError(f"{header.file}:{line}: {problem}") from None
        yield values[key], {name: values[index] for name, index in columns.items()}


def _rows(header: Header, key: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that have a key, each with the line on which it starts."""
    lines = islice(text_lines(header.file), header.last_line, None)
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    named = max(index for index, name in enumerate(header.names, 1) if name)
    line, widest = header.last_line + 1, 0
    try:
        for row in reader:
            cells = [*map(str.strip, row)]
            if any(cells) and cells != header.names:
                # Some programs end every row with a separator. In only some rows, it has shifted the cells.
                widest = widest or max(len(cells), len(header.names))
                if len(cells) != named and (not named < len(cells) <= widest or any(cells[named:])):
                    raise TableError(f"{header.file}:{line}: {_misfit(len(cells), named, header.separator)}")
                if cells[key]:
                    yield line, cells
            line = header.last_line + reader.line_num + 1
    except csv.Error as error:
        problem = "a cell is over 128 KiB, or " if "limit" in str(error) else ""
        raise TableError(
            f"{header.file}:{line}: {problem}a quote is not closed where its cell ends; "
            "close it, and double each quote inside a cell"
        ) from None


def _misfit(cells: int, columns: int, separator: str) -> str:
    fix = "complete the row, or remove it"
    if cells > columns:
        fix = f"put quotes around a cell that holds a {separator!r}, or name the column"
    return f"the row has {cells} cell{'s' * (cells > 1)}, but the header names {columns}; {fix}"
