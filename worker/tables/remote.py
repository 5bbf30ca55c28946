"""What the tables on servers share: one question for a batch, the cache, and what an outage means."""

import time
from abc import abstractmethod
from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from itertools import chain, filterfalse
from typing import ClassVar, TypeAlias

from worker.records.errors import (
    BatchTooLarge,
    RecordError,
    ServiceRefused,
    ServiceUnavailable,
    SettingsError,
)
from worker.records.values import Record, Value
from worker.tables.layout import BadRow, Layout
from worker.tables.matching import Key, key_text
from worker.tables.memory import Packer
from worker.tables.objects import decode_json, selector, typer
from worker.tables.table import Answers, Connection, Connections, Table, UnreachableTable

LARGEST_KEY = 2 << 10
LARGEST_ROW = 1 << 20
CACHE_BYTES = 48 << 20
FETCHED_BYTES = 24 << 20  # The most for the keys that are asked for together.
_ENTRY_BYTES = 180  # What Python takes to hold an entry, besides the texts of its key and row.
# What was fetched before an outage serves the next try, unless nothing has come for so long.
RETRY_SECONDS = 30

TOO_LARGE = RecordError("LOOKUP_ROW", f"the row is over {LARGEST_ROW >> 20} MiB")

# A text for each of the key's columns.
Parts: TypeAlias = tuple[str, ...]
# A row as JSON, what fails the records that ask for it, or None for no row.
Reply: TypeAlias = bytes | RecordError | None
# A reply as this batch takes it, and as the cache keeps it.
Fetched: TypeAlias = tuple[Record | RecordError | None, Reply]


@dataclass(frozen=True)
class RemoteSource:
    """A lookup's `connection`. Its `server` names both a module of this package and an extra."""

    connection: str
    server: str
    target: str  # The lookup's `table`, `key` or `path`.
    layout: Layout
    cache_seconds: float
    timeout_seconds: int
    concurrency: int
    formats = ()

    @property
    def name(self) -> str:
        return f"{self.connection}.{self.target}" if self.server == "postgres" else self.connection

    @property
    def variable(self) -> str:
        """The connection's name as the environment has it."""
        return self.connection.upper().replace("-", "_")

    @property
    def setting(self) -> str:
        return f"TAILRACE_CONNECTIONS__{self.variable}"

    @property
    def trial_key(self) -> Parts:
        """For trying the connection."""
        return ("0",) * (len(self.layout.by) or 1)

    @cached_property
    def template(self) -> str:
        """The target for `str.format`, with a place for each part of the key."""
        template = self.target.replace("{", "{{").replace("}", "}}")
        for index, path in enumerate(self.layout.by):
            template = template.replace(f"{{{{{path}}}}}", f"{{{index}}}")
        return template.replace("{{key}}", "{0}") if len(self.layout.by) < 2 else template

    def open(self, connections: Connections) -> Table:
        """Connects to nothing yet."""
        if not (connection := connections.get(self.variable.lower())):
            return UnreachableTable(
                self.name,
                self.layout,
                f"connection {self.connection} is not set; put its URL in {self.setting}",
            )
        table: Table = import_module(f"worker.tables.{self.server}").TABLE(self, connection)
        return table


class Cache:
    """The replies of the last few seconds, up to a size. Those that came together leave together."""

    def __init__(self, seconds: float) -> None:
        self.replies: dict[Key, Reply] = {}
        self._seconds = seconds
        self._arrivals: deque[tuple[float, int, list[Key]]] = deque()
        self._bytes = 0

    def add(self, replies: dict[Key, Reply], size: int) -> None:
        self.replies |= replies
        self._arrivals.append((time.monotonic(), size, [*replies]))
        self._bytes += size
        self.expire()

    def expire(self) -> None:
        oldest = time.monotonic() - self._seconds
        while self._arrivals and (self._bytes > CACHE_BYTES or self._arrivals[0][0] <= oldest):
            _, size, keys = self._arrivals.popleft()
            self._bytes -= size
            for key in keys:
                del self.replies[key]


class RemoteTable(Table):
    """A source implements `fetch`, and passes on no library's error text, which may quote a key."""

    schemes: ClassVar[tuple[str, ...]]

    def __init__(self, source: RemoteSource, connection: Connection) -> None:
        super().__init__(source.name, source.layout)
        self.source = source
        if connection.url.partition("://")[0] not in self.schemes:
            raise self.bad_url(f"does not start with {self.schemes[0]}://, as this lookup needs")
        self._cache = Cache(source.cache_seconds)
        self._before_outage: dict[Parts, Fetched] = {}
        self._heard_at = 0.0
        self.shape_rows(source.layout)

    @abstractmethod
    def fetch(self, keys: list[Parts]) -> Iterator[tuple[Parts, Reply]]:
        """A key that it leaves out has no row. Raises what `unavailable` and `refused` give."""

    def shape_rows(self, layout: Layout) -> None:
        """Sets the types and the fields that fetched rows are given."""
        typed, selected = typer(layout), selector(layout)
        whole = {path.parts[0] for path in layout.fields if len(path.parts) == 1}

        def shaped(row: Record) -> Record:
            row = typed(row) if layout.types else row
            return row if row.keys() <= whole else selected(row)

        self._shaped = shaped if layout.types or layout.fields else None
        self._packer = Packer(layout)

    def get_many(self, keys: Collection[Key]) -> Answers:
        self._cache.expire()
        cached, unpack = self._cache.replies, self._packer.unpack
        found: Answers = {}
        new: dict[Key, Parts] = {}
        for key in keys:
            if type(reply := cached.get(key)) is bytes:
                found[key] = unpack(reply)
            elif isinstance(reply, RecordError):
                found[key] = reply
            elif key not in cached:
                text = key if type(key) is str else key_text(key)
                new[key] = text if type(text) is tuple else (text,)  # type: ignore[assignment]
        if new:
            self._add_new(new, found)
        return found

    def _add_new(self, keys: dict[Key, Parts], found: Answers) -> None:
        fetched = self._fetch_all(keys.values())
        size = _ENTRY_BYTES * len(keys) + sum(map(len, chain.from_iterable(keys.values())))
        replies: dict[Key, Reply] = dict.fromkeys(keys)
        for key, answer in zip(keys, map(fetched.get, keys.values()), strict=True):
            if answer and (row := answer[0]) is not None:
                found[key], replies[key] = row, (reply := answer[1])
                size += len(reply) if type(reply) is bytes else 0
        self._cache.add(replies, size)

    def _fetch_all(self, keys: Collection[Parts]) -> dict[Parts, Fetched]:
        """Each try adds to the one before, so a batch gets through a rate limit even without a cache."""
        began = time.monotonic()
        fetched = self._before_outage if began - self._heard_at < RETRY_SECONDS else {}
        known, self._before_outage = len(fetched), {}
        wanted = [*filterfalse(fetched.__contains__, dict.fromkeys(keys))]
        if max(map(len, chain.from_iterable(wanted)), default=0) > LARGEST_KEY:
            wanted = [key for key in wanted if max(map(len, key)) <= LARGEST_KEY]
        size = 0
        try:
            for key, reply in self.fetch(wanted):
                if (size := size + (len(reply) if isinstance(reply, bytes) else 0)) > FETCHED_BYTES:
                    raise BatchTooLarge(f"the rows from {self.name} take more than {FETCHED_BYTES >> 20} MiB")
                fetched[key] = self._read(reply) if isinstance(reply, bytes) else (reply, reply)
        except ServiceUnavailable:
            self._before_outage = fetched
            self._heard_at = time.monotonic() if len(fetched) > known else self._heard_at
            self.stale = True
            self.errors += 1
            raise
        self.stale, self.changed_at = False, time.monotonic()
        self.on_fetch(self.changed_at - began)
        return fetched

    def _read(self, text: bytes) -> Fetched:
        try:
            row: Value = decode_json(text)
            if row is None or not self._shaped:
                return row, None if row is None else text
            if isinstance(row, dict):
                shaped = self._shaped(row)
                return shaped, text if shaped is row else self._packer.pack(shaped)
            problem = "it is JSON, but not an object"
        except (ValueError, RecursionError):
            problem = "it is not JSON"
        except (BadRow, RecordError) as error:
            problem = str(error)
        failure = RecordError("LOOKUP_ROW", f"the row from {self.name} cannot be used: {problem}")
        return failure, failure

    def size(self) -> int:
        return len(self._cache.replies)

    def unavailable(self, reason: str) -> ServiceUnavailable:
        return ServiceUnavailable(f"connection {self.source.connection} is not available: {reason}")

    def refused(self, reason: str) -> ServiceRefused:
        return ServiceRefused(f"connection {self.source.connection}: {reason}")

    def bad_url(self, problem: str) -> SettingsError:
        return SettingsError(f"{self.source.setting} {problem}")
