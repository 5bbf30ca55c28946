"""Moves keys to today's wrapping beside workers and purges, without bringing a destroyed key back.

The latest message of a key counts, so a rewrapped key must never follow its marker. The keys go in a
transaction. Before it commits, the log is read from where the scan stopped up to the last of them,
uncommitted messages included. If anyone else has written one of the keys there, the transaction is aborted.
A marker that comes later lies behind the rewrapped key, and replaces it.
"""

from collections import Counter
from contextlib import closing
from itertools import islice

from worker.delivery.encryption_keys import emitted_keys, prepare_wrapping, write_wrapping_messages
from worker.delivery.limits import Limits
from worker.delivery.runtime import Runtime
from worker.delivery.sinks import TransactionalSink
from worker.encryption.key_messages import check_of, is_destroyed
from worker.encryption.wrappings import Wrappings
from worker.jobs.keys.scan import KeyScan
from worker.kafka.cluster import Cluster
from worker.kafka.errors import Aborted, InDoubt, MessageRefused
from worker.kafka.offsets import Partition, partition_of
from worker.monitoring.logs import RateLimit, log
from worker.records.errors import ServiceRefused

KEYS_IN_A_TRANSACTION = 20_000
# Keys that arrive under the previous wrapping round after round come from a worker that lacks today's.
MOST_ROUNDS = 5
MOST_FAILURES_IN_A_ROW = 20
TRANSACTION_SECONDS = 20
OPEN_SECONDS = 10


class StoredKeys:
    """The keys of one key topic, as far as it has been read. Without `wrappings`, it can only count them."""

    def __init__(
        self, runtime: Runtime, cluster: Cluster, group: str, topic: str, wrappings: Wrappings | None
    ) -> None:
        self.topic = topic
        self.live: dict[bytes, tuple[int, bytes]] = {}  # The partition and the value, by message key.
        self.destroyed: set[bytes] = set()
        self.rewrapped = 0
        self._runtime, self._cluster, self._group, self._wrappings = runtime, cluster, group, wrappings
        self._scan = KeyScan(cluster, runtime.retrier, group, topic, wrappings)

    def read_on(self) -> None:
        for _, record in self._scan.read_on():
            message_key, value = record.key() or b"", record.value()
            if value is None or is_destroyed(value):
                self.live.pop(message_key, None)
                self.destroyed.add(message_key)
            else:
                self.live[message_key] = partition_of(record)[1], value
                self.destroyed.discard(message_key)

    def to_rewrap(self) -> list[bytes]:
        """The message keys of the live keys under the previous wrapping."""
        return [message_key for message_key, (_, value) in self.live.items() if self._is_old(value)]

    def old_in_log(self) -> Counter[Partition]:
        """How many messages in the log hold a key under an earlier wrapping, replaced or not."""
        return self._scan.left_in_log(lambda _, value: self._is_old(value))

    def rewrap(self) -> None:
        """Returns once every key is read back under today's wrapping, or there is no more that it can do."""
        runtime, cluster, wrappings = self._runtime, self._cluster, self._wrappings
        assert wrappings
        retry = runtime.retrier.retry
        config = retry(lambda: cluster.config(self.topic))
        limits = {self.topic: Limits.from_config(self.topic, config or {})}
        sink = TransactionalSink(
            runtime,
            cluster,
            limits,
            f"{self._group}::rewrap",
            timeout_seconds=TRANSACTION_SECONDS,
            track_offsets=True,
        )
        with closing(sink):
            sink.open(OPEN_SECONDS)  # It ends what an interrupted rewrap has left open.
            self.read_on()
            if renewed := retry(lambda: list(wrappings.renewed_secrets())):
                retry(lambda: write_wrapping_messages(cluster, self.topic, renewed))
            for _ in range(MOST_ROUNDS):
                retry(lambda: prepare_wrapping(cluster, wrappings, self.read_on))
                if not (due := self.to_rewrap()) or not self._rewrap_all(sink, due):
                    return

    def _rewrap_all(self, sink: TransactionalSink, due: list[bytes]) -> bool:
        """False if it gave up, since one transaction after another failed."""
        waiting, lines = iter(due), RateLimit(1)
        while some := list(islice(waiting, KEYS_IN_A_TRANSACTION)):
            if not any(self._try_to_write(sink, some) for _ in range(MOST_FAILURES_IN_A_ROW)):
                return False
            if lines.take():
                log.info("rewrapping", topic=self.topic, done=self.rewrapped, of=len(due))
        return True

    def _try_to_write(self, sink: TransactionalSink, message_keys: list[bytes]) -> bool:
        due = [name for name in message_keys if name in self.live and self._is_old(self.live[name][1])]
        try:
            is_written = not due or self._write(sink, due)
        except (Aborted, InDoubt):
            is_written = False
            sink.open(OPEN_SECONDS)  # It settles the transaction, and the log then shows how.
        except MessageRefused as error:
            raise ServiceRefused(
                f"the key topic {self.topic} refuses a key ({error}); check its limits"
            ) from None
        self.read_on()
        return is_written

    def _write(self, sink: TransactionalSink, message_keys: list[bytes]) -> bool:
        """False if the transaction had to be aborted."""
        wrappings, scanner = self._wrappings, self._scan.scanner
        assert wrappings
        assert wrappings.current
        values: dict[bytes | None, bytes] = {}
        for name in message_keys:
            encryption_key = wrappings.unwrap(name, self.live[name][1])
            assert encryption_key
            values[name] = wrappings.current.wrapped(name, encryption_key)
        # Compaction looks no further than a partition, so each key stays in its own.
        partitions = [self.live[name][0] for name in message_keys]
        sink.send(emitted_keys(self.topic, [(name, values[name]) for name in message_keys]), partitions)
        ends = sink.flush()
        starts = {partition: scanner.positions[partition] for partition in ends}
        if any(
            record.key() in values and record.value() != values[record.key()]
            for records in scanner.scan(starts, ends, committed_only=False)
            for record in records
        ):
            sink.abort()
            return False
        sink.commit()
        self.rewrapped += len(message_keys)
        return True

    def _is_old(self, value: bytes) -> bool:
        return self._wrappings is not None and not self._wrappings.is_current(check_of(value))
