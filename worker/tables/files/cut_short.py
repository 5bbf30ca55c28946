"""Tells a file that has lost its end from one that was edited. Only the version before can show that."""

from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

# Where other rows have changed too, the loss of so few at the end is taken for an edit.
FEW_ROWS, SMALL_SHARE = 10, 0.1


class FileVersion(NamedTuple):
    """A file's rows by key, in its order, and its last line."""

    rows: dict[Any, Any]
    last_line: bytes


def last_line(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            stream.seek(max(0, file.stat().st_size - 4096))
            return b"".join(stream.read().replace(b"\0", b"").splitlines(keepends=True)[-1:])
    except OSError:
        return b""  # Reading its rows will say why.


def why_cut_short(old: FileVersion, new: FileVersion, *, is_json: bool = False) -> str | None:
    """In JSON a row that is cut is not valid, and neither is an array."""
    if not old.rows:
        return None
    if not new.rows:
        return "it has no rows; if that is meant, restart the worker"
    if new.last_line.isspace() or (is_json and new.last_line.rstrip().endswith(b"]")):
        return None
    lost = [*takewhile(lambda key: key not in new.rows, reversed(old.rows))]
    if not (is_json or _is_ended(new.last_line)) and (
        _is_ended(old.last_line) or lost or old.last_line[:-1].startswith(new.last_line)
    ):
        return "its last line has no end; if that row is whole, add a line break"
    if not lost or next(reversed(new.rows)) not in old.rows:
        return None
    if len(lost) > max(FEW_ROWS, SMALL_SHARE * len(old.rows)) or new.rows.items() <= old.rows.items():
        return (
            f"it lacks the last {len(lost):,} of its {len(old.rows):,} rows; "
            "if that is meant, end it with an empty line"
        )
    return None


def _is_ended(line: bytes) -> bool:
    return line.endswith((b"\n", b"\r"))
