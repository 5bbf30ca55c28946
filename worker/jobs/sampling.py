"""Reads the newest records of live topics as samples. It commits nothing, and joins no group."""

from collections.abc import Sequence

from confluent_kafka import Message

from worker.authoring.samples import Sample
from worker.delivery.runtime import Runtime
from worker.delivery.scanning import scan
from worker.kafka.messages import read_headers
from worker.records.errors import RecordError, ServiceRefused


def latest_samples(runtime: Runtime, topics: Sequence[str], group: str, count: int) -> list[Sample]:
    """Returns the topics' newest records as samples. `group` is only a name that the client needs."""
    records = _latest_records(runtime, topics, group, count)
    headers, unreadable = read_headers(records)
    bad_header = RecordError("INVALID_HEADER", "a header's name is not UTF-8")
    return [
        Sample(
            row + 1,
            record,
            record.key(),
            record.value(),
            headers[row],
            record.timestamp()[1],
            bad_header if row in unreadable else None,
        )
        for row, record in enumerate(records)
    ]


def _latest_records(runtime: Runtime, topics: Sequence[str], group: str, count: int) -> list[Message]:
    """Returns the newest `count` records of the topics, oldest first."""
    cluster = runtime.input_cluster
    found = runtime.retrier.retry(lambda: cluster.topics(topics))
    if missing := [name for name in topics if name not in found]:
        raise ServiceRefused(f"input topic {', '.join(missing)} does not exist; correct its name")
    partitions = [partition for topic in found.values() for partition in topic.partitions]
    firsts, ends = runtime.retrier.retry(lambda: (cluster.beginnings(partitions), cluster.ends(partitions)))
    newest: list[Message] = []
    # Transaction markers and compaction leave offsets without records, so it may take several looks.
    span = count
    while len(newest) < count and ends != firsts:
        starts = {partition: max(firsts[partition], end - span) for partition, end in ends.items()}
        for records in scan(cluster, runtime.retrier, group, starts, ends):
            newest = sorted([*newest, *records], key=lambda record: (record.timestamp()[1], record.offset()))[
                -count:
            ]
        ends, span = starts, span * 4
    return newest
