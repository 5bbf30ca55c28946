"""The interfaces of the delivery loop: Source, Sink and Clock.

Kafka implements them, and lists do in tests.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from confluent_kafka import Message

from worker.engine.batch import Emitted, Origin, Outcome
from worker.kafka.offsets import Commits, Partition
from worker.records.errors import Wait


class Clock(Protocol):
    """Tells the time and sleeps, as the `time` module does."""

    def monotonic(self) -> float: ...
    def sleep(self, seconds: float, /) -> None: ...


@dataclass
class MicroBatch:
    """The records of one read, with all that their commit needs, whatever is read afterwards."""

    records: list[Message] = field(default_factory=list)
    # For each record, the message to commit once it is delivered. In a replay, that is its dead letter.
    receipts: list[Message] = field(default_factory=list)
    # How far partitions were read beyond their last record, past transaction markers and aborted records.
    ends: Commits = field(default_factory=dict)
    # The group's generation at the read. The broker refuses a commit under an older one.
    membership: object = None
    # The source has gone back to the last commit, as it does when partitions change hands.
    is_rewound: bool = False
    # More records are known to be waiting.
    has_backlog: bool = False
    # The batch ended at its size limit, and not for lack of records.
    is_full: bool = False
    # How long a record has waited, by its origin and timestamp. None if the source cannot hold a record.
    seconds_waited: Callable[[Origin, int], float] | None = None


@dataclass(frozen=True)
class InputOffsets:
    """The input offsets that are committed together with a transaction's messages."""

    commits: Commits
    membership: object


class Source(Protocol):
    """Where records come from. It raises InDoubt when it has to `rejoin`."""

    group: str
    topics: list[str]

    def join(self) -> None: ...

    def read(self, max_records: int) -> MicroBatch: ...

    def hold(self, records: Sequence[Message], wait: Wait) -> None:
        """Takes back one partition's last records, and reads them again when the first one's wait is over."""

    @property
    def held(self) -> Collection[Partition]:
        """The partitions that stand at a record which waits."""

    def offsets_to_commit(self, reached: Commits, membership: object) -> InputOffsets:
        """Returns the offsets that are not committed yet among `reached`, with their metadata."""

    def advance(self, reached: Commits) -> None:
        """Takes note that everything before these places is committed."""

    def rewind(self) -> None:
        """Reads again whatever is not committed, held records too."""

    def rejoin(self) -> None:
        """Forgets every position, and goes on from the offsets that the group has."""

    def close(self) -> None: ...


class TimedWork(Protocol):
    """What comes due with time and not with a record, as a window's results do."""

    def is_due(self) -> bool:
        """Whether there is anything to commit. It is asked between transactions."""

    @property
    def has_results(self) -> bool: ...

    def results(self) -> Iterator[Outcome]:
        """Those for one transaction, which may end after any of them."""

    def refused(self, reason: str) -> None:
        """Takes note that the broker has refused a message of that transaction."""


class Sink(Protocol):
    """Where results go. The first `send` begins a transaction, and `commit` or `abort` ends it.

    After MessageRefused or Aborted, the transaction is aborted. After InDoubt, the sink must be reopened.
    """

    @property
    def commit_interval(self) -> float:
        """How long a transaction should go on taking batches from a backlog, to be worth its commit."""

    def open(self) -> None: ...

    def send(self, emitted: Emitted, partitions: Sequence[int] | None = None) -> None:
        """Sends messages. Without `partitions`, each goes where its key belongs."""

    def barrier(self) -> None:
        """Makes sure that no later message is stored without the messages sent so far."""

    def commit(self, offsets: InputOffsets | None = None) -> None: ...

    def abort(self) -> None: ...

    def poll(self) -> None:
        """Lets the sink report while there is nothing to send."""

    def close(self) -> None: ...
