"""Reads a table file as lines of text, and defines the rows that the CSV and JSON readers return."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

from worker.records.values import Record, Value
from worker.tables.layout import Layout, TableError

LONGEST_LINE = 1 << 20

# The line on which a row starts, its key, and the row.
Entry: TypeAlias = tuple[int, Value, Record]


class FileRows(NamedTuple):
    """A file's rows, with their layout under the names that the file has."""

    entries: Iterator[Entry]
    layout: Layout


def text_lines(file: Path, longest: int = LONGEST_LINE) -> Iterator[str]:
    """Yields each line with its ending. A file of no bytes is refused, as a failed export leaves one."""
    try:
        with file.open("rb") as stream:
            if not (start := stream.peek(4)):
                raise TableError(f"{file}: the file is empty; export it again")
            # Bytes that are not text are let in, so that their line can be named.
            with io.TextIOWrapper(stream, json.detect_encoding(start), "surrogateescape", newline="") as text:
                for number, line in enumerate(iter(lambda: text.readline(longest + 1), ""), 1):
                    if len(line) > longest:
                        raise TableError(
                            f"{file}:{number}: the line is over {longest >> 20} MiB; put one row on a line"
                        )
                    if not (line.isascii() or _is_text(line)):
                        raise TableError(f"{file}:{number}: the line is not UTF-8; save the file as UTF-8")
                    yield line
    except OSError as error:
        raise TableError(f"{file}: the file cannot be read ({error.strerror}); check its path") from None
    except UnicodeError:
        raise TableError(f"{file}: the file is not text; save it as UTF-8") from None


def _is_text(line: str) -> bool:
    try:
        line.encode()
    except UnicodeEncodeError:
        return False
    return True
