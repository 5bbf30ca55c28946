"""Makes a purge wait for batches that began before an erasure request, and may still publish its subject."""

from contextlib import closing

from worker.delivery.runtime import Runtime
from worker.kafka.offsets import Offsets, Partition, offsets_of, partition_name
from worker.monitoring.logs import RateLimit, log
from worker.records.errors import ServiceUnavailable

LONGEST_WAIT_SECONDS = 600
# As in `wait_for_open_transactions`. By default that is also time for a dead worker to leave its group.
TRANSACTION_TIMEOUTS_WITHOUT_PROGRESS = 3


def wait_for_batches_in_flight(runtime: Runtime, group: str, partitions: list[Partition]) -> str | None:
    """Waits for the batches in flight, and returns a problem if one may still be published.

    Call it once the erasure lists are read.

    A worker reads the lists after it has fetched a batch, so only what the input holds now can escape them.
    """
    cluster, retrier, now = runtime.input_cluster, runtime.retrier, runtime.retrier.clock.monotonic
    starts, ends = retrier.retry(lambda: (cluster.beginnings(partitions), cluster.ends(partitions)))
    timeout = runtime.output_cluster.clients.number("transaction.timeout.ms") / 1000
    began = moved_at = now()
    reached, lines = Offsets(), RateLimit(1)
    with closing(runtime.consumer(cluster, group)) as consumer:
        while True:
            committed = offsets_of(retrier.retry(lambda: consumer.committed(partitions)))
            # A partition that has passed its end says nothing of one that is stuck.
            latest = {
                partition: min(committed.get(partition, starts[partition]), ends[partition])
                for partition in partitions
            }
            if latest != reached:
                reached, moved_at = latest, now()
            if not (problem := _why_in_flight(runtime, group, reached, ends)):
                return None
            has_stalled = now() - moved_at > TRANSACTION_TIMEOUTS_WITHOUT_PROGRESS * timeout
            if has_stalled or now() - began > LONGEST_WAIT_SECONDS:
                return problem
            if lines.take():
                log.info("waiting for the workers", reason=problem)
            retrier.sleep_in_steps(0.5)


def _why_in_flight(runtime: Runtime, group: str, reached: Offsets, ends: Offsets) -> str | None:
    replay, cluster = f"{group}::replay", runtime.output_cluster
    try:
        running = runtime.retrier.retry(lambda: cluster.groups_with_members([group, replay]))
    except ServiceUnavailable as outage:
        return f"a worker may be running, and the brokers do not say: {outage}; purge again"
    if replay in running:
        return "a replay is running, and may yet publish a subject; purge again when it has ended"
    behind = [partition for partition in sorted(ends) if reached[partition] < ends[partition]]
    # Only a transaction keeps a frozen worker from publishing after the group has dropped it.
    if not behind or (group not in running and runtime.settings.guarantee == "exactly-once"):
        return None
    first = behind[0]
    return (
        f"a worker may yet publish a subject, since group {group} is at offset {reached[first]} of "
        f"{ends[first]} in {partition_name(first)}; purge again when it has caught up"
    )
