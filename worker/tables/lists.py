"""The erasure lists: the values that `delete_record` takes from a file's lines or a topic's message keys."""

import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from worker.formats.base import FormatOptions, Headers
from worker.formats.catalog import KEY_FORMATS
from worker.formats.message_keys import read_key
from worker.records.errors import RecordError, ServiceUnavailable
from worker.records.types import BINARY
from worker.records.values import Typed, Value
from worker.schemas.registry import Registry
from worker.tables.files.list_values import list_values
from worker.tables.layout import BadRow, Layout, TableError
from worker.tables.matching import Key, match_key, number_key
from worker.tables.requests import Fault, FaultyRequests
from worker.tables.table import Answers, Connections, Table
from worker.tables.text_set import TextSet
from worker.tables.topic import WRAPPED, unwrapped_key

_LINES_BETWEEN_PAUSES = 10_000
_is_fraction = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+").fullmatch


@dataclass(frozen=True)
class ListSource:
    """The source in a rule's `values_from`.

    Of several columns or key fields, the one named `field` counts.
    """

    name: str
    file: Path | None = None
    key_format: str = "text"
    field: str = ""
    layout = Layout()

    @property
    def formats(self) -> tuple[str, ...]:
        return () if self.file else (self.key_format,)

    @property
    def title(self) -> str:
        return f"a line of {self.name}" if self.file else f"a key of topic {self.name}"

    def open(self, connections: Connections) -> "ListTable":
        """Opens the list without a broker, so a topic's list cannot be read."""
        if self.file:
            return FileList(self, self.file)
        reason = (
            f"delete_record takes its values from topic {self.name}, which needs a broker; "
            "set TAILRACE_BOOTSTRAP_SERVERS, or use `tailrace test` with the values under `tables`"
        )
        return ListTable(self, reason)


class ListTable(Table, Collection[str]):
    """An erasure list: the texts of its values, as they are now."""

    is_in_memory = True

    def __init__(self, source: ListSource, why_unreadable: str | None = None) -> None:
        super().__init__(source.name, source.layout)
        self.source = source
        self.texts = TextSet()
        # What only a number matches: `1.10` stands for the number 1.1, while the text "1.1" is another id.
        self.fractions = TextSet()
        self.why_unreadable = why_unreadable
        self.faulty = FaultyRequests()
        # Returns once all that the source holds now has been read, or raises ServiceUnavailable.
        self.catch_up: Callable[[], None] = lambda: None

    def add(self, value: Value) -> None:
        """Adds a value. A number such as `42.0`, as a spreadsheet saves it, also adds its plain digits."""
        if text := value if type(value) is str else match_key(value):
            self.texts.add(text)
            if "." in text and _is_fraction(text) and (digits := number_key(text)) != text:
                (self.fractions if "." in digits else self.texts).add(digits)
        if isinstance(value, Typed) and value.type is BINARY:
            with suppress(UnicodeDecodeError):  # The field may hold as text what the key holds as bytes.
                self.add(value.value.decode())

    def problems(self) -> Iterator[str]:
        """Why somebody who asked to be erased may be missing from the list, now or after compaction."""
        for fault, count in self.faulty.counts().items():
            what, cure = fault.value
            yield f"topic {self.name} has requests {what} ({count:,}); {cure}"

    def doubts(self) -> Iterator[str]:
        """What suggests that the list is not the one that its author meant."""
        yield from ()

    def connect(self) -> None:
        if self.why_unreadable:
            raise TableError(self.why_unreadable)

    def get_many(self, keys: Collection[Key]) -> Answers:
        return {key: {} for key in keys if key in self.texts}

    def size(self) -> int:
        return len(self.texts)

    def __len__(self) -> int:
        return len(self.texts)

    def __contains__(self, text: object) -> bool:
        texts = self.texts
        return text in (texts if texts.buckets else texts.unpacked)

    def __iter__(self) -> Iterator[str]:
        return iter(self.texts)


class FileList(ListTable):
    """A list of the values in a file. It never forgets a value, even if the file loses it."""

    def __init__(self, source: ListSource, file: Path, pause: Callable[[], None] = lambda: None) -> None:
        super().__init__(source)
        self._file = file
        self._add_all(self._values(pause))

    def reload(self, pause: Callable[[], None]) -> Callable[[], None]:
        """Reads the file again, and returns a function that adds the new values. Raises TableError."""
        if self.texts and self._has_no_bytes():
            raise TableError(f"{self._file}: the file is empty; export it again")
        added = [text for text in self._values(pause) if text not in self.texts]
        return lambda: self._add_all(added)

    def _add_all(self, texts: Iterable[str]) -> None:
        for text in texts:
            self.add(text)
        self.changed_at = time.monotonic()

    def _has_no_bytes(self) -> bool:
        return self._file.is_file() and not self._file.stat().st_size

    def _values(self, pause: Callable[[], None]) -> Iterator[str]:
        for count, text in enumerate(list_values(self._file, self.source.field), 1):
            if not count % _LINES_BETWEEN_PAUSES:
                pause()
            yield text

    def doubts(self) -> Iterator[str]:
        if not self.texts and self._has_no_bytes():
            yield (
                f"{self.name} has no bytes, as after a failed export, so it erases nobody; "
                "if that is meant, put an empty line in it"
            )


class TopicList(ListTable):
    """A list of all the message keys of a topic. It forgets none, even if the topic is recreated."""

    def __init__(self, source: ListSource, registry: Registry) -> None:
        super().__init__(source)
        self._keys = KEY_FORMATS[source.key_format].reader(FormatOptions("key", (source.name,), registry))
        self._has_readable_keys = False

    def connect(self) -> None:
        if self.why_unreadable:
            raise ServiceUnavailable(self.why_unreadable)

    def begin_load(self) -> None:
        self._has_readable_keys, self.why_unreadable = False, None
        self.faulty.start_over()

    def end_load(self) -> None:
        pass

    def apply(self, raw_key: bytes | None, data: bytes | None, headers: Headers) -> None:
        try:
            self.add(self._value(raw_key, headers))
        except (RecordError, BadRow) as problem:
            if data is None and self.faulty.withdraw(raw_key):
                if not self.faulty.counts():
                    self.why_unreadable = None
                return
            # Compaction may have removed the request that a tombstone withdraws.
            if data is not None or raw_key is None:
                self.faulty.add(raw_key, Fault.NO_KEY if raw_key is None else Fault.UNREADABLE_KEY)
            if not self._has_readable_keys:
                self.why_unreadable = f"no key of topic {self.name} is readable: {problem}"
            raise
        self._has_readable_keys, self.why_unreadable, self.changed_at = True, None, time.monotonic()
        if data is None:
            self.faulty.add(raw_key, Fault.NULL_VALUE)
            raise BadRow("the request counts, but its value is null, so compaction will remove it")
        self.faulty.withdraw(raw_key)

    def _value(self, raw_key: bytes | None, headers: Headers) -> Value:
        if not raw_key:
            raise BadRow("the message has no key; put the value to erase there")
        message_key = read_key(self._keys, raw_key, headers)
        if type(message_key) is str and not message_key.startswith(WRAPPED):
            return message_key
        if isinstance(message_key, str) and message_key[0] == "\0":
            raise BadRow("the key is binary, and not text; set `key_format`")
        if isinstance(message_key := unwrapped_key(message_key), dict):
            field = self.source.field
            named = [
                value
                for name, value in message_key.items()
                if len(message_key) == 1 or name.lower() == field.lower()
            ]
            if len(named) != 1:
                raise BadRow(f"the key has several fields, and none is called {field}")
            [message_key] = named
        if message_key is None:
            raise BadRow("the key's value is null")
        return message_key
