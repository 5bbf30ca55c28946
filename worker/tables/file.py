"""Loads and reloads a lookup table from a CSV or JSON file, and opens a MaxMind one."""

import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from worker.records.values import Record, Value
from worker.sql.digest import value_text
from worker.tables.files.csv_rows import read_csv
from worker.tables.files.json_rows import read_json
from worker.tables.files.lines import FileRows
from worker.tables.layout import BadRow, Layout, TableError
from worker.tables.memory import MemoryTable, Rows
from worker.tables.networks import new_rows
from worker.tables.table import Connections

if TYPE_CHECKING:
    from worker.tables.maxmind import MaxMindTable

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_ROWS_BETWEEN_PAUSES = 10_000

# A function that is called now and then during a long load, and may raise to end it.
Pause = Callable[[], None]


@dataclass(frozen=True)
class FileSource:
    """The source of a lookup that names a `file`."""

    file: Path
    layout: Layout
    formats = ()

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def is_json(self) -> bool:
        return self.file.suffix.lower() in JSON_SUFFIXES

    @property
    def is_maxmind(self) -> bool:
        return self.file.suffix.lower() == ".mmdb"

    def open(self, connections: Connections, pause: Pause = lambda: None) -> "FileTable | MaxMindTable":
        if not self.is_maxmind:
            return FileTable(self, pause)
        from worker.tables.maxmind import MaxMindTable  # It needs an extra.

        return MaxMindTable(self.file, self.layout)

    def load(self, pause: Pause = lambda: None, most: int | None = None) -> Rows:
        """Reads the file's rows, or the first `most` of them. Raises TableError."""
        contents = self._read()
        rows = new_rows(contents.layout)
        for count, (line, key, row) in enumerate(islice(contents.entries, most)):
            if not count % _ROWS_BETWEEN_PAUSES:
                pause()
            try:
                earlier = rows.put(key, packed := rows.pack(row))
                if earlier and value_text(rows.opened(earlier)) != value_text(rows.opened(packed)):
                    raise BadRow(
                        f"the row has the same key as the one on line {self._first_line(rows, key)}, "
                        "but other values; remove one, or list columns under `by` that tell them apart"
                    )
            except BadRow as problem:
                raise TableError(f"{self.file}:{line}: {problem}") from None
        return rows

    def _first_line(self, rows: Rows, key: Value) -> int:
        filed = rows.filed_under(key)
        return next(
            (line for line, row_key, _ in self._read().entries if rows.filed_under(row_key) == filed), 0
        )

    def _read(self) -> FileRows:
        return (read_json if self.is_json else read_csv)(self.file, self.layout)


class FileTable(MemoryTable):
    """A table that holds all of a file's rows in memory."""

    def __init__(self, source: FileSource, pause: Pause) -> None:
        self._source = source
        super().__init__(source.name, source.load(pause))

    def examples(self) -> Iterable[Record]:
        return super().examples() if self._source.is_json else ()  # A CSV file's layout has every column.

    def reload(self, pause: Pause) -> Callable[[], None]:
        """Reads the file again, and returns a function that puts the new rows in use. Raises TableError."""
        rows = self._source.load(pause)
        if self.size() and not rows.by_key:
            raise TableError(
                f"{self._source.file}: the file has no rows; if that is meant, restart the worker"
            )

        def use() -> None:
            self.rows, self.changed_at = rows, time.monotonic()

        return use
