"""Turns consumed messages into the columns that a pipeline takes."""

from collections.abc import Sequence
from operator import itemgetter
from typing import cast

from confluent_kafka import Message

from worker.engine.batch import Batch, Headers


def read_headers(messages: Sequence[Message]) -> tuple[list[Headers], list[int]]:
    """Returns each message's headers, and the rows where a header's name is not UTF-8.

    Call it once for a message: asked again for headers that it could not read, the client crashes.
    """
    headers: list[object] = []
    unreadable = []
    remaining = iter(messages)
    while len(headers) < len(messages):
        try:
            headers += map(Message.headers, remaining)
        except (SystemError, UnicodeDecodeError):
            unreadable.append(len(headers))
            headers.append(None)
    return cast(list[Headers], headers), unreadable


def as_batch(messages: Sequence[Message], headers: list[Headers]) -> Batch:
    return Batch(
        origins=messages,
        keys=list(map(Message.key, messages)),
        values=list(map(Message.value, messages)),
        headers=headers,
        timestamps=list(map(itemgetter(1), map(Message.timestamp, messages))),
    )
