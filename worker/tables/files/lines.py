"""A table file's text."""

import io
import json
from collections.abc import Iterator
from pathlib import Path

from worker.tables.layout import TableError

LONGEST_LINE = 1 << 20


def text_lines(file: Path) -> Iterator[str]:
    """Each line with its ending. A file of no bytes is what a failed export leaves, not an empty table."""
    try:
        with file.open("rb") as stream:
            if not (start := stream.peek(4)):
                raise TableError(f"{file}: the file is empty; export it again")
            # Bytes that are not text are let in, so that their line can be named.
            with io.TextIOWrapper(stream, json.detect_encoding(start), "surrogateescape", newline="") as text:
                for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE + 1), ""), 1):
                    if len(line) > LONGEST_LINE:
                        raise TableError(f"{file}:{number}: the line is over 1 MiB; put one row on a line")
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
