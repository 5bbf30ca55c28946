"""Waits until log compaction has removed the records that a purge erased.

A broker compacts only closed segments, and closes one only when something is appended. So an idle partition
is sent a message without a key, which a compacted topic refuses. That appends the marker of an aborted
transaction and no record, so no reader sees anything, whatever its isolation level.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from typing import NamedTuple

from worker.delivery.limits import UNLIMITED, Limits
from worker.delivery.runtime import Runtime
from worker.delivery.sinks import TransactionalSink
from worker.engine.batch import NOW, Emitted
from worker.kafka.errors import Aborted, InDoubt, MessageRefused
from worker.kafka.offsets import Partition
from worker.monitoring.logs import log

OPEN_SECONDS = 10
LONGEST_PAUSE_SECONDS = 60
# Without a deadline, compaction is not waited for if a segment may stay open for longer than this.
LONGEST_SEGMENT_MS = 3_600_000


class ErasedBytes(NamedTuple):
    """The erased records of one compacted topic, which wait for compaction."""

    topic: str
    config: Mapping[str, str]
    left_in_log: Callable[[], Counter[Partition]]
    problems: list[str]  # The list in the topic's receipt, which the wait adds to.


def wait_for_compaction(runtime: Runtime, group: str, topics: list[ErasedBytes]) -> None:
    """Waits until the erased records are gone.

    A topic without a compaction deadline gets a problem instead.
    """
    retrier, waiting, pause = runtime.retrier, topics, 0.5
    limits = {erased.topic: Limits(erased.topic) for erased in topics}
    with closing(TransactionalSink(runtime, runtime.output_cluster, limits, f"{group}::purge-wait")) as sink:
        while waiting:
            looked_at, waiting = waiting, []
            for erased in looked_at:
                if not (left := erased.left_in_log()):
                    continue
                if _has_no_deadline(erased.config):
                    erased.problems.append(
                        f"the compaction of {erased.topic} has no deadline, so the erased bytes may stay for "
                        "ever; set max.compaction.lag.ms on it, and purge again"
                    )
                    continue
                log.info("waiting for compaction", topic=erased.topic, records=left.total())
                waiting.append(erased)
                _append_markers(sink, erased.topic, [number for _, number in left])
            retrier.sleep_in_steps(pause if waiting else 0)
            pause = min(pause * 1.2, LONGEST_PAUSE_SECONDS)
    # Wait for the files even if nothing was left, since compaction may have ended a moment ago.
    delays = [
        int(erased.config.get("file.delete.delay.ms", 60_000)) for erased in topics if not erased.problems
    ]
    if delays:
        log.info("waiting for the broker to delete the old segments' files", seconds=max(delays) / 1000)
        retrier.sleep_in_steps(max(delays) / 1000 + 1)
    retrier.check()


def _has_no_deadline(config: Mapping[str, str]) -> bool:
    is_unlimited = int(config.get("max.compaction.lag.ms", UNLIMITED)) == UNLIMITED
    return is_unlimited and int(config.get("segment.ms", UNLIMITED)) > LONGEST_SEGMENT_MS


def _append_markers(sink: TransactionalSink, topic: str, partitions: list[int]) -> None:
    nothing = [None] * len(partitions)
    sink.open(OPEN_SECONDS)
    with suppress(MessageRefused, Aborted, InDoubt):
        sink.send(Emitted(topic, partitions, nothing, nothing, nothing, [NOW] * len(nothing)), partitions)
        sink.flush()
    sink.open(OPEN_SECONDS)  # It aborts the transaction, if the refusal has not.
