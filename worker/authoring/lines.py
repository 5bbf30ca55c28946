"""Reads one record a line, from a file or standard input."""

import io
import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from worker.records.errors import SetupError

LONGEST_LINE = 16 << 20


def record_lines(file: Path | None) -> Iterator[tuple[int, bytes]]:
    """Each line that is not blank, with its number, in UTF-8. Bytes that are not UTF-8 stay as they are."""
    with _opened(file) as (stream, name):
        text = io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)), "surrogateescape")
        yield from _lines(text, name)


def plain_lines(file: Path | None) -> Iterator[tuple[int, bytes]]:
    """Each line that is not empty, with its number. Only the line's ending is taken off."""
    with _opened(file) as (stream, name):
        for number, line in enumerate(iter(lambda: stream.readline(LONGEST_LINE + 1), b""), 1):
            if len(line) > LONGEST_LINE:
                raise _too_long(name, number)
            if value := line.removesuffix(b"\r\n").removesuffix(b"\n"):
                yield number, value


@contextmanager
def _opened(file: Path | None) -> Iterator[tuple["io.BufferedReader[Any]", str]]:
    piped = file is None or str(file) == "-"
    name = "standard input" if piped else str(file)
    if file is None and sys.stdin.isatty():
        raise SetupError("There are no records to read; name a file, or pipe in one JSON object a line.")
    try:
        with io.BufferedReader(sys.stdin.buffer if piped or file is None else file.open("rb")) as stream:  # type: ignore[type-var]
            yield stream, name
    except OSError as error:
        raise SetupError(f"{name}: the file cannot be read ({error.strerror}); check its path") from None
    except UnicodeError:
        raise SetupError(f"{name}: the file is not text; save it as UTF-8") from None


def _too_long(name: str, number: int) -> SetupError:
    return SetupError(f"{name}:{number}: the line is longer than 16 MiB; put one record on a line")


def _lines(text: io.TextIOWrapper, name: str) -> Iterator[tuple[int, bytes]]:
    first = True
    for number, line in enumerate(iter(lambda: text.readline(LONGEST_LINE + 1), ""), 1):
        if len(line) > LONGEST_LINE:
            raise _too_long(name, number)
        if not (line := line.strip(" \t\r\n")):
            continue
        if first and line in ("{", "[", "[{"):
            raise SetupError(
                f"{name}:{number}: this JSON is spread over several lines; put one record on a line, "
                f"as `jq -c '{'.' if line == '{' else '.[]'}'` does"
            )
        first = False
        yield number, line.encode(errors="surrogateescape")
