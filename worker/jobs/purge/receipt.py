"""What a purge found and did. It holds counts and names, and no record's contents."""

from collections.abc import Iterator, Mapping

import msgspec

from worker.delivery.limits import UNLIMITED

ASSUMPTION = "This assumes that all was published with today's steps and secret."


class TopicReceipt(msgspec.Struct):
    topic: str
    compacted: bool | None  # None where the broker will not say.
    retention: str
    compaction_deadline_ms: int | None
    judged_by: list[str]
    records_scanned: int
    records_matching: int
    records_not_judged: int
    # Keys whose latest version matches, and has no tombstone after it.
    keys_to_erase: int
    keys_erased: int
    records_awaiting_compaction: int
    records_not_erasable: int
    idle_partitions: list[int]
    problems: list[str] = []


class Receipt(msgspec.Struct):
    pipeline: str
    finished_at: str
    acted: bool
    topics: list[TopicReceipt]
    other_places: list[str]
    assumption: str = ASSUMPTION

    @property
    def has_problems(self) -> bool:
        return any(topic.problems for topic in self.topics)


def duration(milliseconds: int) -> str:
    for unit, size in (("day", 86_400_000), ("hour", 3_600_000), ("minute", 60_000)):
        if milliseconds >= size:
            return counted(round(milliseconds / size, 1), unit)
    return counted(milliseconds / 1000, "second")


def counted(number: float, noun: str) -> str:
    return f"{number:,.10g} {noun}{'' if number == 1 else 's'}"


def retention(config: Mapping[str, str] | None) -> str:
    if config is None:
        return "unknown"
    if "delete" not in config.get("cleanup.policy", "") or (kept := int(config.get("retention.ms", -1))) < 0:
        return "unlimited"
    return duration(kept)


def compaction_deadline(config: Mapping[str, str] | None) -> int | None:
    lag = int((config or {}).get("max.compaction.lag.ms", UNLIMITED))
    return None if lag == UNLIMITED else lag


def lines(receipt: Receipt) -> Iterator[str]:
    for topic in receipt.topics:
        yield f"{topic.topic}: {counted(topic.records_scanned, 'record')} read"
        yield from (f"  {line}" for line in (*_findings(topic, receipt.acted), *topic.problems))
        yield ""
    if not receipt.acted:
        yield "Nothing was written." + " Add --yes to erase." * any(
            each.keys_to_erase for each in receipt.topics
        )
    yield receipt.assumption
    yield "The data may also be in:"
    yield from (f"  - {place}" for place in receipt.other_places)


def _findings(topic: TopicReceipt, acted: bool) -> Iterator[str]:
    if not topic.records_matching:
        yield "nothing found" + " among the records that could be judged" * bool(topic.records_not_judged)
        return
    yield f"{counted(topic.records_matching, 'record')} found (judged by {' and '.join(topic.judged_by)})"
    if topic.keys_erased:
        yield f"{counted(topic.keys_erased, 'key')} tombstoned, and read back"
    if topic.keys_to_erase and not acted:
        yield f"{counted(topic.keys_to_erase, 'key')} would be tombstoned"
    if not topic.records_awaiting_compaction:
        return
    waiting = f"the bytes of {counted(topic.records_awaiting_compaction, 'record')} stay until compaction"
    if topic.compaction_deadline_ms is None:
        yield f"{waiting}, which has no deadline; set max.compaction.lag.ms on the topic"
    else:
        lag = duration(topic.compaction_deadline_ms)
        yield f"{waiting}, due {lag} after the tombstone or newer version, at the partition's next write"
    if topic.idle_partitions:
        yield (
            f"idle while this ran: partition {', '.join(map(str, topic.idle_partitions))}. An idle partition "
            "is never compacted: once compaction is due, write any keyed record to it"
        )
