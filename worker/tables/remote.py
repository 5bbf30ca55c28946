"""The base of lookup tables on servers, which fetches a batch's keys, caches rows and handles outages."""

import time
from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Collection, Generator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from itertools import filterfalse
from typing import ClassVar, Literal, TypeAlias

from worker.records.errors import (
    BatchTooLarge,
    RecordError,
    ServiceRefused,
    ServiceUnavailable,
    SettingsError,
)
from worker.records.values import Value
from worker.tables.layout import BadRow, Layout
from worker.tables.matching import Key, key_text
from worker.tables.memory import Packer
from worker.tables.objects import decode_json, shaper
from worker.tables.table import Answers, Connection, Connections, Table, UnreachableTable

LARGEST_ROW = 1 << 20
CACHE_BYTES = 48 << 20
FETCHED_BYTES = 72 << 20  # The most memory for the rows that are asked for together.
_ENTRY_BYTES = 180  # What Python takes to hold an entry, besides the texts of its key and row.
# What was fetched before an outage serves the next try, unless nothing has come for so long.
RETRY_SECONDS = 30

TOO_LARGE = RecordError("LOOKUP_ROW", f"the row is over {LARGEST_ROW >> 20} MiB")

# A lookup key, as one text for each of its columns.
Parts: TypeAlias = tuple[str, ...]
# A row as JSON, what fails the records that ask for it, or None for no row.
Reply: TypeAlias = bytes | RecordError | None
# A reply as this batch takes it, and as the cache keeps it.
Fetched: TypeAlias = tuple[Value, Reply]
Replies: TypeAlias = Generator[tuple[Parts, Reply], None, None]
# What an HTTP status can be said to mean.
Meaning: TypeAlias = Literal["miss", "outage", "fail"]


@dataclass(frozen=True)
class RemoteSource:
    """The source of a lookup with a `connection`. `server` names both a module here and a pip extra."""

    connection: str
    server: str
    target: str  # The lookup's `table`, `key` or `path`.
    layout: Layout
    cache_seconds: float
    miss_seconds: float
    timeout_seconds: int
    concurrency: int
    statuses: tuple[tuple[int, Meaning], ...]
    posts: bool = False  # If so, a key is the body of a request, as JSON.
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
        """The key that is asked for to test the connection."""
        return ("0",) * (len(self.layout.by) or 1)

    @cached_property
    def template(self) -> str:
        """The target for `str.format`, with a place for each part of the key."""
        template = self.target.replace("{", "{{").replace("}", "}}")
        for index, path in enumerate(self.layout.by):
            template = template.replace(f"{{{{{path}}}}}", f"{{{index}}}")
        return template.replace("{{key}}", "{0}") if len(self.layout.by) < 2 else template

    def open(self, connections: Connections) -> Table:
        """Makes the table, without connecting yet."""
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

    def __init__(self, seconds: float, most_bytes: int) -> None:
        self.replies: dict[Key, Reply] = {}
        self._seconds = seconds
        self._most_bytes = most_bytes
        self._arrivals: deque[tuple[float, int, list[Key]]] = deque()
        self._bytes = 0

    def add(self, replies: dict[Key, Reply]) -> None:
        size = _ENTRY_BYTES * len(replies) + sum(map(len, map(str, replies)))
        size += sum([len(reply) for reply in replies.values() if type(reply) is bytes])
        self.replies |= replies
        self._arrivals.append((time.monotonic(), size, [*replies]))
        self._bytes += size
        self.expire()

    def expire(self) -> None:
        oldest = time.monotonic() - self._seconds
        while self._arrivals and (self._bytes > self._most_bytes or self._arrivals[0][0] <= oldest):
            _, size, keys = self._arrivals.popleft()
            self._bytes -= size
            for key in keys:
                del self.replies[key]


class RowBudget:
    """The memory that the rows of one batch take, as JSON and decoded."""

    def __init__(self, table: str) -> None:
        self._table = table
        self._bytes = 0

    def spend(self, row: bytes) -> None:
        self._bytes += 3 * len(row)
        if len(row) > 256:  # Decoded, many small values take far more than their text.
            self._bytes += 48 * row.count(b",") + 160 * row.count(b"{")
        if self._bytes > FETCHED_BYTES:
            raise BatchTooLarge(
                f"the rows from {self._table} take more than {FETCHED_BYTES >> 20} MiB of memory"
            )


class RemoteTable(Table):
    """A table on a server. A subclass implements `fetch`, and hides library errors, which may quote a key."""

    schemes: ClassVar[tuple[str, ...]]

    def __init__(self, source: RemoteSource, connection: Connection) -> None:
        super().__init__(source.name, source.layout)
        self.source, self.miss_seconds = source, source.miss_seconds
        if connection.url.partition("://")[0] not in self.schemes:
            raise self.bad_url(f"does not start with {self.schemes[0]}://, as this lookup needs")
        self.on_recovery: Callable[[], None] = lambda: None
        self.untested = ""  # What `check` could not show to be right.
        self._before_outage: dict[Parts, Fetched] = {}
        self._heard_at = 0.0
        # When the oldest answer in `_before_outage` was asked for, unless its misses have been asked again.
        self._first_asked_at: float | None = None
        self.shape_rows(source.layout)

    @abstractmethod
    def fetch(self, keys: list[Parts]) -> Replies:
        """Yields replies, and may omit keys without a row. Raises `unavailable()` or `refused()`."""

    def shape_rows(self, layout: Layout, restore: Callable[[Value], Value] | None = None) -> None:
        """Sets the types and the fields that rows are given, and empties the cache.

        `restore` gives a row the types that its server has and JSON lacks.
        """
        self._shaped = shaper(layout) if layout.types or layout.fields or layout.plain_type else None
        self._packer, self._restore = Packer(layout), restore
        self._rows = Cache(self.source.cache_seconds, CACHE_BYTES)
        self._misses = Cache(self.source.miss_seconds, CACHE_BYTES // 4)

    def get_many(self, keys: Collection[Key]) -> Answers:
        self._rows.expire()
        self._misses.expire()
        cached, missed, unpack = self._rows.replies, self._misses.replies, self._packer.unpack
        budget = RowBudget(self.name)
        found: Answers = {}
        new: dict[Key, Parts] = {}
        for key in keys:
            if type(reply := cached.get(key)) is bytes:
                budget.spend(reply)
                found[key] = unpack(reply)
            elif isinstance(reply, RecordError):
                found[key] = reply
            elif key not in missed:
                text = key if type(key) is str else key_text(key)
                new[key] = text if type(text) is tuple else (text,)  # type: ignore[assignment]
        if new:
            self._add_new(new, found, budget)
        if restore := self._restore:
            return {key: restore(row) if type(row) is dict else row for key, row in found.items()}
        return found

    def _add_new(self, keys: dict[Key, Parts], found: Answers, budget: RowBudget) -> None:
        fetched = self._fetch_all(keys.values(), budget)
        replies: dict[Key, Reply] = {}
        for key, answer in zip(keys, map(fetched.get, keys.values()), strict=True):
            if answer and answer[0] is not None:
                found[key], replies[key] = answer
        self._rows.add(replies)
        self._misses.add(dict.fromkeys(keys.keys() - replies.keys()))

    def _fetch_all(self, keys: Collection[Parts], budget: RowBudget) -> dict[Parts, Fetched]:
        """Fetches the keys.

        Each try adds to the last, so a batch passes a rate limit even without a cache.
        """
        began = time.monotonic()
        earlier = self._before_outage if began - self._heard_at < RETRY_SECONDS else {}
        fetched = {key: earlier.pop(key) for key in keys if key in earlier} if earlier else {}
        self._before_outage = {}
        if not (fetched or earlier):
            self._first_asked_at = began
        for _, reply in fetched.values():
            if type(reply) is bytes:
                budget.spend(reply)
        old_misses = [key for key, (row, _) in fetched.items() if row is None]
        try:
            self._fetch_rest(keys, fetched, budget)
            if self._first_asked_at is not None and began - self._first_asked_at > self.source.miss_seconds:
                # Their rows may have come during the wait. Only once, or a rate limit could stall the batch.
                self._first_asked_at = None
                for key in old_misses:
                    del fetched[key]
                self._fetch_rest(old_misses, fetched, budget)
        except ServiceUnavailable:
            # The tries may take turns between the batches of several partitions.
            self._before_outage, self.stale = earlier | fetched, True
            self.errors += 1
            raise
        if self.stale:
            self.on_recovery()
        self.stale, self.changed_at = False, time.monotonic()
        self.on_fetch(self.changed_at - began)
        return fetched

    def _fetch_rest(self, keys: Collection[Parts], fetched: dict[Parts, Fetched], budget: RowBudget) -> None:
        known = len(fetched)
        try:
            with closing(self.fetch([*filterfalse(fetched.__contains__, dict.fromkeys(keys))])) as replies:
                for key, reply in replies:
                    if isinstance(reply, bytes):
                        budget.spend(reply)
                        fetched[key] = self._read(reply)
                    else:
                        fetched[key] = reply, reply
        finally:
            if len(fetched) > known:
                self._heard_at = time.monotonic()

    def decode(self, text: bytes) -> tuple[Value, bytes]:
        """A reply's value, and the same as JSON. Raises ValueError."""
        return decode_json(text), text

    def _read(self, text: bytes) -> Fetched:
        try:
            row, text = self.decode(text)
            if row is None or not self._shaped:
                return row, text
            shaped = self._shaped(row)
            return shaped, text if shaped is row else self._packer.pack(shaped)
        except (ValueError, RecursionError):
            problem = "it is not JSON"
        except (BadRow, RecordError) as error:
            problem = str(error)
        failure = RecordError("LOOKUP_ROW", f"the row from {self.name} cannot be used: {problem}")
        return failure, failure

    def size(self) -> int:
        return len(self._rows.replies) + len(self._misses.replies)

    def unavailable(self, reason: str) -> ServiceUnavailable:
        return ServiceUnavailable(f"connection {self.source.connection} is not available: {reason}")

    def refused(self, reason: str) -> ServiceRefused:
        return ServiceRefused(f"connection {self.source.connection}: {reason}")

    def bad_url(self, problem: str) -> SettingsError:
        return SettingsError(f"{self.source.setting} {problem}")
