"""Finds a CSV file's header, and with it the separator."""

import csv
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

from worker.records.paths import FieldPath
from worker.tables.files.lines import text_lines
from worker.tables.layout import TableError

SEPARATORS = ",;\t|"
LINES_SEARCHED = 50


@dataclass(frozen=True)
class CsvHeader:
    """A CSV file's row of column names."""

    file: Path
    last_line: int
    separator: str
    names: list[str]

    def position(self, wanted: FieldPath) -> int:
        """Returns the index of the column with exactly this name or, failing that, another spelling of it."""
        name = column_name(wanted)
        found = [index for index, heading in enumerate(self.names) if heading == name] or [
            index for index, heading in enumerate(self.names) if _loosely(heading) == _loosely(name)
        ]
        if len(found) > 1:
            raise self.mistake(f"{len(found)} columns are called {name!r}; rename all but one")
        if not found:
            close = get_close_matches(name, self.names, n=1)
            fix = f"did you mean {close[0]!r}?" if close else f"it has {', '.join(filter(None, self.names))}"
            raise self.mistake(f"the header has no column {name!r}; {fix}")
        return found[0]

    def mistake(self, text: str) -> TableError:
        return TableError(f"{self.file}:{self.last_line}: {text}")


def column_name(path: FieldPath) -> str:
    """Returns a path as a column's name. Nothing in a CSV file is nested, so a dot is part of the name."""
    return ".".join(path.names)


def find_header(file: Path, key_column: FieldPath) -> CsvHeader:
    """Finds the first row that names the key column. Whatever lies above that row is a title."""
    top = list(islice(text_lines(file), LINES_SEARCHED))
    stated = re.fullmatch(r'"?sep=(.)"?[,;]*\s*', "".join(top[:1]), re.IGNORECASE)
    wanted = _loosely(column_name(key_column))
    headers = [
        CsvHeader(file, line, separator, names)
        for separator in (stated[1] if stated else SEPARATORS)
        for line, names in _rows(top, separator)
        if wanted in map(_loosely, names)
    ]
    if not headers:
        # The error does not quote the rows: without a header, they are data.
        raise TableError(
            f"{file}: none of the first {LINES_SEARCHED} lines is a header with the column "
            f"{column_name(key_column)!r}; correct `by`, or add a row of column names"
        )
    # A row with nothing but the key's name is a title too, unless the table has just that column.
    return min(headers, key=lambda header: (sum(map(bool, header.names)) == 1, header.last_line))


def _rows(lines: list[str], separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, [cell.strip() for cell in cells]
    except csv.Error:
        return  # With the wrong separator, a whole line is one overlong cell.


def _loosely(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFC", name)).casefold()
