"""The receipt of a purge: what it found and did, in counts and names, without any record's contents."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import TypeAlias

import msgspec

from worker.config.spec import Pipeline
from worker.config.topic_names import is_template
from worker.delivery.limits import UNLIMITED
from worker.jobs.output_topics import WrittenTopic
from worker.jobs.purge.encryption import MOST_FIELDS_NAMED, KeyReceipt
from worker.jobs.purge.output_scan import OutputScan
from worker.jobs.purge.state import StateReceipt
from worker.jobs.purge.subjects import SubjectReceipt

# A topic's configuration, or None where the broker will not say.
Config: TypeAlias = Mapping[str, str] | None


class OffsetsRead(msgspec.Struct):
    """The offsets that were read in one partition, from `start` to before `end`."""

    partition: int
    start: int
    end: int


class Unerasable(msgspec.Struct):
    """The matching records of one partition that nothing erases."""

    partition: int
    offsets: list[int]
    # Retention deletes whole segments, so it takes the last of them between these times. None is never.
    expires_from: str | None
    expires_by: str | None


class TopicReceipt(msgspec.Struct):
    topic: str
    compacted: bool | None  # None where the broker will not say.
    retention: str
    compaction_deadline_ms: int | None
    judged_by: list[str]
    records_scanned: int
    records_matching: int
    records_not_judged: int
    # Keys whose latest record matches, and after which no tombstone has been read back.
    keys_to_erase: int
    keys_erased: int
    records_awaiting_compaction: int
    # The records that a destroyed encryption key erases where no tombstone can, and the fields it leaves.
    records_encrypted: int
    fields_left_readable: list[str]
    # Where records that stay still show a listed value, or its digest.
    subjects_shown_in: list[str]
    records_not_erasable: int
    idle_partitions: list[int]
    problems: list[str]
    offsets_read: list[OffsetsRead]
    not_erasable: list[Unerasable]
    aggregated: bool = False  # Its results name no subject, so it was not read.


class Receipt(msgspec.Struct):
    pipeline: str
    finished_at: str
    acted: bool
    topics: list[TopicReceipt]
    other_places: list[str]
    key_topics: list[KeyReceipt]
    request: str | None
    pipeline_digest: str | None
    rules_digest: str | None
    subjects: list[SubjectReceipt]
    bytes_gone: bool  # Whether the purge waited, and saw every erased record and key leave the log.
    assumption: str = "This assumes that all was published with today's steps."
    state: list[StateReceipt] = []

    @property
    def has_problems(self) -> bool:
        return any(topic_receipt.problems for topic_receipt in self.topics) or any(
            topic_receipt.problems for topic_receipt in self.key_topics
        )


def why_not_erasable(written: WrittenTopic, topic: str, config: Config) -> str | None:
    """Says why tombstones cannot erase in this topic, or returns None if they can."""
    if config is None:
        return f"the broker will not say whether {topic} is compacted; grant DescribeConfigs on it"
    if "compact" not in config["cleanup.policy"]:
        retention = _retention(config)
        return f"{topic} is not compacted, and its retention is {retention}; wait, or delete its records"
    if written.is_orphan:
        return (
            f"the input of {topic} is gone, so it may be another pipeline's; "
            "delete it, or create that input again and purge again"
        )
    if any(branch.output.tombstones == "none" for branch in written.branches):
        return f"the output {topic} says `tombstones: none`; change that to `deletes`"
    return None


def topic_receipt(
    output: OutputScan, config: Config, obstacle: str | None, problems: list[str], *, acted: bool
) -> TopicReceipt:
    matching, retention = output.matching_records.total(), _retention(config)
    encrypted = output.encrypted.erased if obstacle else 0
    not_erasable = matching - encrypted if obstacle else output.matching_without_key
    to_erase = 0 if obstacle else len(output.to_erase())
    if acted and to_erase:
        why = "" if problems else ": if matching records keep arriving, roll the rule out to every worker"
        problems.append(f"{_counted(to_erase, 'key')} not known to be erased{why}")
    if not_erasable:
        why = obstacle or f"they have no key; the retention of {output.topic} is {retention}"
        problems.append(f"{_counted(not_erasable, 'record')} cannot be erased: {why}")
    if output.records_not_judged:
        problems.append(
            f"{_counted(output.records_not_judged, 'record')} could not be judged: they do not show what a "
            "rule reads, and no input record with their key and time does; "
            f"the retention of {output.topic} is {retention}"
        )
    places = {place for found in output.still_shown.values() for named in found.values() for place in named}
    if shown_in := sorted(places)[:MOST_FIELDS_NAMED]:
        problems.append(
            f"not erased: a listed value or its digest is still readable in {', '.join(shown_in)} of "
            f"{_counted(len(output.still_shown), 'record')}; the retention of {output.topic} is {retention}"
        )
    if output.named_subjects:
        shown_in = [*shown_in, "_kafka.topic"]
        problems.append("not erased: the topic's name shows a listed value or its digest; delete the topic")
    deadline = int((config or {}).get("max.compaction.lag.ms", UNLIMITED))
    return TopicReceipt(
        topic=output.topic,
        compacted=None if config is None else "compact" in config["cleanup.policy"],
        retention=retention,
        compaction_deadline_ms=None if deadline == UNLIMITED else deadline,
        judged_by=sorted(output.matcher.methods),
        records_scanned=output.records_read,
        records_matching=matching,
        records_not_judged=output.records_not_judged,
        keys_to_erase=to_erase,
        keys_erased=sum(
            match.tombstones_written > 0 and not match.is_latest for match in output.matches.values()
        ),
        records_awaiting_compaction=matching - not_erasable - encrypted,
        records_encrypted=encrypted,
        fields_left_readable=sorted(output.encrypted.readable_fields) if encrypted else [],
        subjects_shown_in=shown_in,
        records_not_erasable=not_erasable,
        idle_partitions=[] if obstacle else sorted(output.matching_records.keys() - output.busy_partitions),
        problems=problems,
        offsets_read=[
            OffsetsRead(topic_partition[1], output.scanner.starts[topic_partition], end)
            for topic_partition, end in sorted(output.scanner.positions.items())
        ],
        not_erasable=[
            Unerasable(partition, offsets, *_expiry(config, output.unerasable_until[partition]))
            for partition, offsets in sorted(output.unerasable.items())
        ],
    )


def _expiry(config: Config, timestamp: int) -> tuple[str | None, str | None]:
    if not config or _retention(config) == "unlimited":
        return None, None
    due = timestamp + int(config["retention.ms"])
    return _time(due), _time(due + int(config.get("segment.ms", 0)))


def _time(milliseconds: int) -> str | None:
    with suppress(ValueError, OverflowError, OSError):
        return datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat(timespec="seconds")
    return None


def other_places(pipeline: Pipeline, purged: list[str]) -> list[str]:
    places = [f"the input, {pipeline.input.title}, which Tailrace never changes"]
    if others := sorted({output.topic for output in pipeline.outputs} - set(purged)):
        places.append(f"the outputs that lie below no delete rule: {', '.join(others)}")
    if pipeline.input.pattern and any(map(is_template, purged)):
        places.append("the outputs of input topics that no longer match the pattern")
    letters = f" ({pipeline.dead_letter.topic})" if pipeline.dead_letter else ""
    return [
        *places,
        f"dead letters that were written with include_record{letters}",
        "aborted transactions, which stay in a log until it is compacted or expires",
        "the tombstones' own keys, and whatever has been copied from these topics",
    ]


def lines(receipt: Receipt) -> Iterator[str]:
    if receipt.request:
        yield f"Request {receipt.request}"
    for topic in receipt.topics:
        found = "aggregated" if topic.aggregated else f"{_counted(topic.records_scanned, 'record')} read"
        yield f"{topic.topic}: {found}"
        yield from (f"  {line}" for line in (*_findings(topic, receipt.acted), *topic.problems))
        yield ""
    for keys in receipt.key_topics:
        yield from keys.lines(receipt.acted)
    results = Counter(subject.result for subject in receipt.subjects)
    if len(receipt.subjects) > 1:
        yield f"Subjects: {', '.join(f'{count:,} {result}' for result, count in sorted(results.items()))}"
    if receipt.bytes_gone:
        yield "The erased bytes are out of the log."
    if not receipt.acted:
        has_work = any(topic_receipt.keys_to_erase for topic_receipt in receipt.topics)
        has_work |= any(topic_receipt.keys_to_destroy for topic_receipt in receipt.key_topics)
        yield "Nothing was written. Add --yes to erase." if has_work else "Nothing was written."
    yield receipt.assumption
    yield "The data may also be in:"
    yield from (f"  - {place}" for place in receipt.other_places)
    yield from (f"  - {state.text()}" for state in receipt.state)


def _findings(topic: TopicReceipt, acted: bool) -> Iterator[str]:
    if not topic.records_matching:
        if not topic.problems:
            yield "its `by` and `fields` name no subject" if topic.aggregated else "nothing found"
        return
    yield f"{_counted(topic.records_matching, 'record')} found (judged by {' and '.join(topic.judged_by)})"
    if topic.records_encrypted:
        yield f"destroying keys erases the encrypted fields of {_counted(topic.records_encrypted, 'record')}"
        yield f"these stay readable: {', '.join(topic.fields_left_readable) or 'no fields'}"
    for unerasable in topic.not_erasable:
        more = " and more" if unerasable.offsets[10:] else ""
        when = f"; retention takes them after {unerasable.expires_from}" if unerasable.expires_from else ""
        offsets = ", ".join(map(str, unerasable.offsets[:10]))
        yield f"partition {unerasable.partition}, offsets {offsets}{more}{when}"
    if topic.keys_erased:
        yield f"{_counted(topic.keys_erased, 'key')} tombstoned, and read back"
    if topic.keys_to_erase and not acted:
        yield f"{_counted(topic.keys_to_erase, 'key')} would be tombstoned"
    if not topic.records_awaiting_compaction:
        return
    waiting = f"the bytes of {_counted(topic.records_awaiting_compaction, 'record')} stay until compaction"
    if topic.compaction_deadline_ms is None:
        yield f"{waiting}, which has no deadline; set max.compaction.lag.ms on the topic"
    else:
        lag = _duration(topic.compaction_deadline_ms)
        yield f"{waiting}, due {lag} after the tombstone or newer version, at the partition's next write"
    if topic.idle_partitions:
        yield (
            f"idle while this ran: partition {', '.join(map(str, topic.idle_partitions))}. An idle partition "
            "is never compacted: `tailrace purge --wait` sees to that"
        )


def _retention(config: Config) -> str:
    if config is None:
        return "unknown"
    if "delete" not in config["cleanup.policy"] or (kept := int(config.get("retention.ms", -1))) < 0:
        return "unlimited"
    return _duration(kept)


def _duration(milliseconds: int) -> str:
    for unit, size in (("day", 86_400_000), ("hour", 3_600_000), ("minute", 60_000)):
        if milliseconds >= size:
            return _counted(round(milliseconds / size, 1), unit)
    return _counted(milliseconds / 1000, "second")


def _counted(number: float, noun: str) -> str:
    return f"{number:,.10g} {noun}{'' if number == 1 else 's'}"
