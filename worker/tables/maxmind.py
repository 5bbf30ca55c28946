"""A lookup table of IP addresses, in a MaxMind database file."""

import shutil
import tempfile
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import maxminddb
import msgspec

from worker.records.errors import RecordError
from worker.records.values import MapValue, Record, Value
from worker.tables.layout import BadRow, Layout, TableError
from worker.tables.matching import Key
from worker.tables.networks import parse_address
from worker.tables.objects import decode_json, shaper
from worker.tables.table import Answers, Table

# The format has no schema, so the types of its fields are taken from so many networks.
NETWORKS_SURVEYED = 20_000


class MaxMindTable(Table):
    """A table in a MaxMind database, which is mapped into memory rather than loaded."""

    def __init__(self, file: Path, layout: Layout) -> None:
        super().__init__(file.name, layout)
        self._file = file
        self._reader = _open(file)
        self._selected, self._shaped = shaper(replace(layout, types=())), shaper(replace(layout, fields=()))
        named = [*layout.fields, *(path for path, _ in layout.types)]
        self._entered = {tuple(map(str.lower, path.names[:-1])) for path in named}

    def get_many(self, keys: Collection[Key]) -> Answers:
        reader = self._reader
        found: Answers = {}
        for key in keys:
            try:
                with suppress(ValueError):  # Raised for an IPv6 address in a database of IPv4 alone.
                    if (address := parse_address(key)) and (row := reader.get(address)) is not None:
                        found[key] = self._as_value(row)
            except BadRow as problem:
                found[key] = RecordError("LOOKUP_ROW", f"the row from {self.name} cannot be used: {problem}")
            except maxminddb.InvalidDatabaseError:
                raise TableError(f"{self._file}: the database is damaged; download it again") from None
        return found

    def examples(self) -> Iterable[Record]:
        return (
            self._with_maps(self._as_value(row), ()) for _, row in islice(self._reader, NETWORKS_SURVEYED)
        )

    def _with_maps(self, value: Value, at: tuple[str, ...]) -> Value:
        """Makes each `names` a map, unless the lookup names a language in it. `pt-BR` is no name in Avro."""
        if isinstance(value, list):
            return [self._with_maps(element, at) for element in value]
        if not isinstance(value, dict):
            return value
        if at[-1:] == ("names",) and at not in self._entered:
            return MapValue(value)
        return {name: self._with_maps(field, (*at, name.lower())) for name, field in value.items()}

    def reload(self, pause: Callable[[], None]) -> Callable[[], None]:
        reader = _open(self._file)

        def use() -> None:
            self._reader, self.changed_at = reader, time.monotonic()

        return use

    def _as_value(self, row: object) -> Value:
        # Through JSON, its floats and bytes become values that a record can hold.
        return self._shaped(decode_json(msgspec.json.encode(self._selected(row))))


def _open(file: Path) -> maxminddb.Reader:
    """Opens a copy of the file, since overwriting a file that is mapped would crash the process."""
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
