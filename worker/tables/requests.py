"""The messages in a topic of erasure requests that name nobody, or that compaction will remove."""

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
        self._without_key = Counter[Fault]()  # Those whose key is null, or was not kept.

    def add(self, message_key: bytes | None, fault: Fault) -> None:
        if message_key is None or (len(self._by_key) >= MOST_KEYS and message_key not in self._by_key):
            self._without_key[fault] += 1
        else:
            self._by_key[message_key] = fault

    def withdraw(self, message_key: bytes | None) -> bool:
        """Gives whether that key had a fault."""
        return message_key is not None and self._by_key.pop(message_key, None) is not None

    def start_over(self) -> None:
        """For a topic that was made anew. A fault with a key stays until that key is put right."""
        self._without_key.clear()

    def counts(self) -> Counter[Fault]:
        """Any thread may ask."""
        return Counter([*self._by_key.values()]) + self._without_key.copy()
