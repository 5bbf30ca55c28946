"""One message for an output, and the functions that sort such messages and turn them into columns."""

from typing import final

from mypy_extensions import mypyc_attr

from worker.engine.batch import BY_KEY, Emitted, Headers
from worker.engine.scope import MessageScope
from worker.operations.effects import Verdict


@final
@mypyc_attr(acyclic=True)
class Outgoing:
    """A message for an output. A value of None is a tombstone."""

    def __init__(
        self,
        scope: MessageScope,
        key: bytes | None,
        value: bytes | None,
        timestamp: int,
        cause: Verdict | None = None,
        headers: Headers = None,
        topic: str = "",
    ) -> None:
        self.scope = scope
        self.key = key
        self.value = value
        self.timestamp = timestamp
        self.cause = cause  # Why its record was stopped, if it is a tombstone that the input did not have.
        self.headers = headers
        self.topic = topic  # Empty unless it is computed.
        self.partition = BY_KEY


def in_input_order(messages: list[Outgoing]) -> list[Outgoing]:
    return sorted(messages, key=lambda message: (message.scope.row, message.scope.position))


def by_computed_topic(messages: list[Outgoing]) -> dict[str, list[Outgoing]]:
    groups: dict[str, list[Outgoing]] = {}
    for message in messages:
        group = groups.get(message.topic)
        if group is None:
            groups[message.topic] = [message]
        else:
            group.append(message)
    return groups


def as_columns(topic: str, messages: list[Outgoing], first_row: int, has_partitions: bool) -> Emitted:
    return Emitted(
        topic,
        [first_row + message.scope.row for message in messages],
        [message.key for message in messages],
        [message.value for message in messages],
        [message.headers for message in messages],
        [message.timestamp for message in messages],
        [message.partition for message in messages] if has_partitions else None,
    )
