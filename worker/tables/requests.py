"""Tracks the faulty messages in a topic of erasure requests: those without a usable key, or with no value."""

from collections import Counter
from enum import Enum

# So that a producer which gets every request wrong cannot fill the memory.
MOST_KEYS = 100_000


class Fault(Enum):
    """What is wrong with a request. Each value completes "requests ...", and gives the cure."""

    UNREADABLE_KEY = (
        "whose key is unreadable",
        "send each again under a readable key, and withdraw the old key with a tombstone",
    )
    NULL_VALUE = (
        "with a null value, which compaction removes",
        "send each again with a value, such as {}",
    )
    NO_KEY = (
        "without a key",
        "send each again with its subject as the key, and set cleanup.policy=compact, which removes the old",
    )


class FaultyRequests:
    """The faults that no later message has put right."""

    def __init__(self) -> None:
        self._by_key: dict[bytes, Fault] = {}
        self._without_key = Counter[Fault]()  # The faults whose message key is null, or was not kept.

    def add(self, message_key: bytes | None, fault: Fault) -> None:
        if message_key is None or (len(self._by_key) >= MOST_KEYS and message_key not in self._by_key):
            self._without_key[fault] += 1
        else:
            self._by_key[message_key] = fault

    def withdraw(self, message_key: bytes | None) -> bool:
        """Forgets a message key's fault, and returns whether it had one."""
        return message_key is not None and self._by_key.pop(message_key, None) is not None

    def start_over(self) -> None:
        """Forgets the faults without a key, as the topic was recreated. Others stay until put right."""
        self._without_key.clear()

    def counts(self) -> Counter[Fault]:
        """Returns the number of requests with each fault. Any thread may call it."""
        return Counter([*self._by_key.values()]) + self._without_key.copy()
