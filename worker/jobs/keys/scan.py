"""Reads a key topic for a command that changes its keys, as `purge` and `keys` do."""

from collections import Counter
from collections.abc import Callable, Iterator

from confluent_kafka import Message

from worker.delivery.encryption_keys import checked_key_topic
from worker.delivery.retrying import Retrier
from worker.delivery.scanning import Scanner
from worker.encryption.key_messages import KeyName, is_destroyed, key_name
from worker.encryption.wrappings import Wrappings
from worker.jobs.open_transactions import wait_for_open_transactions
from worker.kafka.cluster import Cluster
from worker.kafka.offsets import Partition, partition_of


class KeyScan:
    """Without `wrappings`, it opens no key."""

    def __init__(
        self, cluster: Cluster, retrier: Retrier, group: str, topic: str, wrappings: Wrappings | None
    ) -> None:
        self.scanner = Scanner(cluster, retrier, group)
        self._cluster, self._retrier, self._topic, self._wrappings = cluster, retrier, topic, wrappings

    def read_on(self, *, waits: bool = True) -> Iterator[tuple[KeyName, Message]]:
        """Yields the new messages of subjects' keys. Then raises ServiceRefused if one did not open."""
        cluster, retry, wrappings = self._cluster, self._retrier.retry, self._wrappings
        partitions = retry(lambda: checked_key_topic(cluster, self._topic)).partitions
        if waits:
            wait_for_open_transactions(cluster, self._retrier, partitions)
        for records in self.scanner.read_on(partitions):
            for record in records:
                opened = wrappings.read(record.key(), record.value()) if wrappings else None
                if name := opened[0] if opened else key_name(record.key()):
                    yield name, record
        if wrappings:
            retry(wrappings.start)
            retry(wrappings.settle)
            if not wrappings.opens_everything:
                raise wrappings.refusal()

    def left_in_log(self, counts: Callable[[KeyName, bytes], bool]) -> Counter[Partition]:
        """How many such wrapped keys the log still holds, those of aborted transactions too."""
        cluster, retry = self._cluster, self._retrier.retry
        starts = retry(lambda: cluster.beginnings(self.scanner.positions))
        ends = retry(lambda: cluster.ends(starts, committed_only=False))
        return Counter(
            partition_of(record)
            for records in self.scanner.scan(starts, ends, committed_only=False)
            for record in records
            if (value := record.value())
            and not is_destroyed(value)
            and (name := key_name(record.key()))
            and counts(name, value)
        )
