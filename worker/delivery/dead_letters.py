"""Builds dead letters, which say where a failed record is and why it failed, and quote it only if asked."""

from collections.abc import Container, Sequence
from typing import Annotated
from uuid import uuid4

import msgspec
from msgspec import UNSET, UnsetType

from worker.delivery.limits import Limits, message_size
from worker.engine.batch import NOW, Batch, Emitted, Failure, Headers

# Tells a replay which letters are its own, where pipelines share a topic for them.
GROUP_HEADER = "tailrace.group"
# Tells the record from another at the same offset, as in a topic that was made anew.
TIMESTAMP_HEADER = "tailrace.timestamp"
MAX_MESSAGE_CHARACTERS = 400


class Header(msgspec.Struct):
    name: str
    value: bytes | None


class Letter(msgspec.Struct):
    """The value of a dead letter. It is written as JSON, with bytes in base64."""

    topic: str
    partition: Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
    offset: Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
    step: str
    error: str
    message: str
    key: bytes | UnsetType | None = UNSET
    value: bytes | UnsetType | None = UNSET
    headers: list[Header] | UnsetType = UNSET
    timestamp: Annotated[int, msgspec.Meta(ge=-1, lt=2**62)] | UnsetType = UNSET


class WindowBounds(msgspec.Struct):
    start: str
    end: str


class ResultLetter(msgspec.Struct):
    """For an aggregate's result, which no single record stands behind."""

    window: WindowBounds
    step: str
    error: str
    message: str


class DeadLetters:
    """Makes the dead letters of a batch's failures."""

    def __init__(self, limits: Limits, group: str, *, include_record: bool) -> None:
        self.topic = limits.topic
        self.include_record = include_record
        self._max_bytes = limits.max_bytes
        # One key keeps a partition's letters in order for a replay, but compaction would leave only the last.
        self._key = "{}/{}/{}" if limits.compacted else "{}/{}"
        self._group = group.encode()

    def result_letters(self, bounds: tuple[str, str], failures: Sequence[Failure]) -> Emitted:
        """For results of the window with this start and end. They do not say which group they are about."""
        values = [
            msgspec.json.encode(
                ResultLetter(WindowBounds(*bounds), step, error, message[:MAX_MESSAGE_CHARACTERS])
            )
            for _, step, error, message in failures
        ]
        keys = [f"window/{bounds[0]}/{uuid4().hex}".encode() for _ in failures]
        headers: list[Headers] = [[(GROUP_HEADER, self._group)]] * len(failures)
        return Emitted(
            self.topic, [failure.row for failure in failures], keys, values, headers, [NOW] * len(keys)
        )

    def letters(self, batch: Batch, failures: Sequence[Failure], unquotable: Container[int]) -> Emitted:
        keys, values = [], []
        headers: list[Headers] = []
        for row, step, error, message in failures:
            origin = batch.origins[row]
            place = (origin.topic(), origin.partition(), origin.offset())
            letter = Letter(*place, step, error, message[:MAX_MESSAGE_CHARACTERS])  # type: ignore[arg-type]
            key = self._key.format(*place).encode()
            value = msgspec.json.encode(letter)
            headers.append([(GROUP_HEADER, self._group), (TIMESTAMP_HEADER, b"%d" % batch.timestamps[row])])
            if self.include_record and row not in unquotable:
                letter.key, letter.value, letter.timestamp = (
                    batch.keys[row],
                    batch.values[row],
                    batch.timestamps[row],
                )
                letter.headers = [Header(*header) for header in batch.headers[row] or ()]
                quoting = msgspec.json.encode(letter)
                if message_size(key, quoting, headers[-1]) <= self._max_bytes:
                    value = quoting
            keys.append(key)
            values.append(value)
        rows = [failure.row for failure in failures]
        return Emitted(self.topic, rows, keys, values, headers, [NOW] * len(rows))
