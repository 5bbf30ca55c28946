"""Reads the values of an erasure list from a file: its lines, or one column of a table."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from worker.records.paths import FieldPath
from worker.tables.files.csv_header import LINES_SEARCHED, CsvHeader, find_header
from worker.tables.files.csv_rows import ROUNDED_ID, is_rounded_id
from worker.tables.files.lines import text_lines
from worker.tables.layout import TableError

_TABLE_SUFFIXES = (".csv", ".tsv")
_SEPARATORS = ",;\t"
_is_json = re.compile(r'\[\s*(["{0-9]|$)|\{\s*("|$)').match
# A separator between two cells. One before a blank may be part of a name, as in `Acme, Inc.`.
_has_cells = re.compile(r'("[^"]*"|[^",;\t]+)[,;\t]+[^\s,;]').match


def list_values(file: Path, field: str) -> Iterator[str]:
    """Yields a file's values. In a table they are the column named `field`, or else the only one filled."""
    if file.is_file() and not file.stat().st_size:
        return
    top = [text for line in islice(text_lines(file), LINES_SEARCHED) if (text := _stripped(line))]
    if top and _is_json(top[0]):
        raise TableError(f"{file}:1: the line holds more than a value; put one alone on each")
    is_table = file.suffix.lower() in _TABLE_SUFFIXES
    header, column = _named_column(file, field) or (None, 0)
    if header and sum(map(bool, header.names)) > 1:
        values = _column(header, column)
    elif not is_table and top and all(map(_has_cells, top)):
        raise _more_than_a_value(f"{file}:1", field, "separator")
    else:
        values = _only_column(file, field) if is_table else _lines(file)
    for count, (line, text) in enumerate(values):
        if is_table and is_rounded_id(text):
            raise TableError(f"{file}:{line}: {ROUNDED_ID}")
        is_heading = not count and is_table and header is not None and header.last_line == line
        if not is_heading:
            yield text


def _stripped(text: str) -> str:
    return text.strip().lstrip("\ufeff")


def _named_column(file: Path, field: str) -> tuple[CsvHeader, int] | None:
    """Finds the column for a field. For `customer.id`, a column `customer_id` goes before a column `id`."""
    for name in dict.fromkeys((field, field.replace(".", "_"), field.rpartition(".")[2])) if field else ():
        header = None
        with suppress(TableError):
            header = find_header(file, FieldPath((name,)))
        if header:
            return header, header.position(FieldPath((name,)))
    return None


def _lines(file: Path) -> Iterator[tuple[int, str]]:
    """Yields each line's value. A comma inside is part of it, as in `Acme, Inc.`, but not one at the end."""
    for number, line in enumerate(text_lines(file), 1):
        if text := _stripped(line).rstrip(f"{_SEPARATORS} "):
            yield number, text[1:-1].replace('""', '"') if text[0] == '"' == text[-1] else text


def _column(header: CsvHeader, column: int) -> Iterator[tuple[int, str]]:
    for line, cells in _rows(header.file, header.separator, header.last_line):
        if any(cells[len(header.names) :]):
            problem = "the row has more cells than the header; put quotes around a cell that holds a"
            raise TableError(f"{header.file}:{line}: {problem} {header.separator!r}")
        if not any(cells[column : column + 1]):
            problem = f"the row has no {header.names[column]}; fill it in, or remove the row"
            raise TableError(f"{header.file}:{line}: {problem}")
        if cells != header.names:
            yield line, cells[column]


def _only_column(file: Path, field: str) -> Iterator[tuple[int, str]]:
    unquoted = (re.sub('"[^"]*"', "", line) for line in text_lines(file))
    separator = next((mark for line in unquoted for mark in _SEPARATORS if mark in line), ",")
    for line, cells in _rows(file, separator, 0):
        text, *more_cells = filter(None, cells)
        if more_cells:
            raise _more_than_a_value(f"{file}:{line}", field, repr(separator))
        yield line, text


def _more_than_a_value(place: str, field: str, separator: str) -> TableError:
    return TableError(
        f"{place}: the line holds more than a value; add a row of column names with "
        f"{field.rpartition('.')[2]!r} among them, or put quotes around a value with a {separator}"
    )


def _rows(file: Path, separator: str, skipped: int) -> Iterator[tuple[int, list[str]]]:
    """The rows that are not blank, each with the line on which it ends."""
    lines = islice(text_lines(file), skipped, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            if any(cells := [*map(_stripped, row)]):
                yield skipped + reader.line_num, cells
    except csv.Error:
        problem = "a quote is not closed where its cell ends; close it, and double each quote inside a cell"
        raise TableError(f"{file}:{skipped + reader.line_num}: {problem}") from None
