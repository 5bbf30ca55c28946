"""Waits for open transactions to end, since a reader of committed records sees nothing past one."""

from worker.delivery.retrying import Retrier
from worker.kafka.cluster import Cluster
from worker.kafka.offsets import Partition, partition_name
from worker.records.errors import ServiceUnavailable


class OpenTransaction(ServiceUnavailable):
    """A transaction that is still open hides the end of a partition."""


def wait_for_open_transactions(cluster: Cluster, retrier: Retrier, partitions: list[Partition]) -> None:
    """Returns once all that has been written so far is committed or aborted."""
    written = retrier.retry(lambda: cluster.ends(partitions, committed_only=False))

    def check() -> None:
        hidden = [
            f"{partition_name(partition)} can be read only up to offset {end} of {written[partition]}"
            for partition, end in sorted(cluster.ends(partitions).items())
            if end < written[partition]
        ]
        if hidden:
            raise OpenTransaction(f"a transaction is still open, so {', and '.join(hidden)}")

    try:
        retrier.retry(check, 1, interval=0.05)  # A live worker's transaction is not worth a line in the log.
    except OpenTransaction:
        # Long enough for the broker to abort the transaction of a worker that has crashed.
        retrier.wait_for(check, 3 * cluster.clients.number("transaction.timeout.ms") / 1000)
