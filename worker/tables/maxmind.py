"""A database of IP addresses in MaxMind's format."""

import shutil
import tempfile
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import maxminddb
import msgspec

from worker.records.errors import RecordError
from worker.records.values import Record
from worker.tables.layout import BadRow, Layout, TableError
from worker.tables.matching import Key
from worker.tables.networks import parse_address
from worker.tables.objects import decode_json, selector, typer
from worker.tables.table import Answers, Table

# The format has no schema, so the types of its fields are taken from so many networks.
NETWORKS_SURVEYED = 20_000


class MaxMindTable(Table):
    """The file is mapped into memory, and not loaded."""

    def __init__(self, file: Path, layout: Layout) -> None:
        super().__init__(file.name, layout)
        self._file = file
        self._reader = _open(file)
        self._typed, self._selected = typer(layout), selector(layout)

    def get_many(self, keys: Collection[Key]) -> Answers:
        reader = self._reader
        found: Answers = {}
        for key in keys:
            try:
                with suppress(ValueError):  # An IPv6 address, and a database of IPv4 alone.
                    if (address := parse_address(key)) and isinstance(row := reader.get(address), dict):
                        found[key] = self._shaped(row)
            except BadRow as problem:
                found[key] = RecordError("LOOKUP_ROW", f"in the row from {self.name}, {problem}")
            except maxminddb.InvalidDatabaseError:
                raise TableError(f"{self._file}: the database is damaged; download it again") from None
        return found

    def examples(self) -> Iterable[Record]:
        return (
            self._shaped(row) for _, row in islice(self._reader, NETWORKS_SURVEYED) if isinstance(row, dict)
        )

    def reload(self, pause: Callable[[], None]) -> Callable[[], None]:
        reader = _open(self._file)

        def use() -> None:
            self._reader, self.changed_at = reader, time.monotonic()

        return use

    def _shaped(self, row: dict[str, Any]) -> Record:
        # Through JSON, its floats and bytes become values that a record can hold.
        return self._typed(decode_json(msgspec.json.encode(self._selected(row))))


def _open(file: Path) -> maxminddb.Reader:
    """Maps a copy: were the mapped file itself overwritten, the process would crash."""
    try:
        with file.open("rb") as original, tempfile.NamedTemporaryFile() as copy:
            shutil.copyfileobj(original, copy)
            copy.flush()
            return maxminddb.open_database(copy.name)
    except OSError as error:
        raise TableError(
            f"{file}: the file cannot be copied to the temporary folder ({error.strerror}); check its path"
        ) from None
    except (maxminddb.InvalidDatabaseError, ValueError):
        raise TableError(
            f"{file}: the file is not a whole MaxMind database; download and unpack it"
        ) from None
