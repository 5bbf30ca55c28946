"""Reads a lookup table's rows from a CSV file, as spreadsheets save it."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from operator import itemgetter
from pathlib import Path

from worker.records.paths import FieldPath
from worker.records.types import DataType
from worker.records.values import Value, Verbatim
from worker.tables.cells import Conventions
from worker.tables.files.csv_header import CsvHeader, column_name, find_header
from worker.tables.files.lines import Entry, FileRows, text_lines
from worker.tables.layout import BadRow, Layout, TableError

# What a spreadsheet makes of a long id that it has taken for a number.
is_rounded_id = re.compile(r"\d[.,]\d+E\+\d\d").fullmatch
ROUNDED_ID = "a spreadsheet has rounded the key, as in 1.23E+11; format its column as text"
_is_whole = re.compile(r"-?(0|[1-9][0-9]*)\.0+").fullmatch


def read_csv(file: Path, layout: Layout) -> FileRows:
    header = find_header(file, layout.by[0])
    wanted = layout.fields or [FieldPath((name,)) for name in header.names if name]
    columns = {column_name(path): header.position(path) for path in wanted}
    types = {header.position(path): kind for path, kind in layout.types}
    paths = {FieldPath((name,)): index for name, index in columns.items()}
    return FileRows(
        _entries(header, [*map(header.position, layout.by)], columns, types, layout.timezone),
        replace(
            layout,
            fields=tuple(paths),
            types=tuple((path, types[index]) for path, index in paths.items() if index in types),
            case_sensitive=True,
        ),
    )


def _entries(
    header: CsvHeader, by: list[int], columns: dict[str, int], types: dict[int, DataType], timezone: str
) -> Iterator[Entry]:
    def survey(wanted: Callable[[DataType], bool]) -> Iterator[str]:
        indexes = [index for index, kind in types.items() if wanted(kind)]
        return (cells[index] for _, cells in _rows(header, by) for index in indexes)

    # Spreadsheets choose semicolons where the comma marks decimals.
    conventions = Conventions(survey, timezone, usual_mark=None if header.separator == ";" else ".")
    readers = [(index, conventions.reader(header.names[index], kind)) for index, kind in types.items()]
    untyped_keys, key_of = [index for index in by if index not in types], itemgetter(*by)
    for line, cells in _rows(header, by):
        values: list[Value] = cells.copy()
        try:
            for index in by:
                if "E+" in cells[index] and is_rounded_id(cells[index]):
                    raise BadRow(ROUNDED_ID)
            for index, read in readers:
                values[index] = read(cells[index])
        except BadRow as problem:
            raise TableError(f"{header.file}:{line}: {problem}") from None
        row = {name: values[index] for name, index in columns.items()}
        for index in untyped_keys:
            # `4.0` is how data frames write the id 4. But `1.10` and `1.1` may be two codes, and stay text.
            if whole := _is_whole(cells[index]):
                values[index] = Verbatim(whole[0])
        yield line, key_of(values), row


def _rows(header: CsvHeader, by: list[int]) -> Iterator[tuple[int, list[str]]]:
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
                if all(map(cells.__getitem__, by)):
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
