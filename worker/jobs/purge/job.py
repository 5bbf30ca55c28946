"""Runs a purge: scans each output, writes tombstones, destroys encryption keys and returns the receipt."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import UTC, datetime

from worker.config.spec import Pipeline
from worker.delivery.limits import Limits
from worker.delivery.runtime import Runtime
from worker.delivery.scanning import ScanProgress
from worker.jobs.open_transactions import OpenTransaction
from worker.jobs.purge.compaction import ErasedBytes, wait_for_compaction
from worker.jobs.purge.encryption import KeyReceipt, SubjectKeys, subject_keys
from worker.jobs.purge.in_flight import wait_for_batches_in_flight
from worker.jobs.purge.known_fields import KnownFields
from worker.jobs.purge.output_scan import OutputScan
from worker.jobs.purge.receipt import Receipt, TopicReceipt, other_places, topic_receipt, why_not_erasable
from worker.jobs.purge.search import open_search
from worker.jobs.purge.state import state_problems, state_receipts
from worker.jobs.purge.subjects import (
    AGGREGATED,
    AWAITING_COMPACTION,
    ERASED,
    NOT_ERASED,
    TO_ERASE,
    UNKNOWN,
    SubjectResults,
)
from worker.jobs.purge.tombstones import TombstoneWriter
from worker.jobs.topics import existing_topics
from worker.kafka.errors import MessageRefused, StopRequested
from worker.planning.output_delete_rules import rules_to_judge
from worker.records.errors import ServiceRefused, ServiceUnavailable

_INTERRUPTIONS = (ServiceUnavailable, ServiceRefused, MessageRefused, StopRequested)


def purge_history(
    runtime: Runtime,
    pipeline: Pipeline,
    progress: Callable[[str], ScanProgress],
    *,
    act: bool,
    wait: bool = False,
    request: str | None = None,
) -> Receipt:
    """Finds what the delete rules match in the outputs, and with `act` erases it.

    Once the reading has begun, a failure goes into the receipt and is not raised.
    """
    cluster, retry, group = runtime.output_cluster, runtime.retrier.retry, pipeline.group
    with ExitStack() as stack:
        search = stack.enter_context(open_search(runtime, pipeline, progress))
        engine = search.engine
        in_flight = wait_for_batches_in_flight(runtime, group, search.input_partitions)
        outputs = search.outputs(pipeline)
        names = [name for name, written in outputs.items() if written.stated_as & search.ruled]
        configs = retry(lambda: {name: cluster.config(name) for name in existing_topics(cluster, names)})
        limits = {name: Limits.from_config(name, config or {}) for name, config in configs.items()}
        keys = subject_keys(runtime, engine, acts=act)
        writer = stack.enter_context(closing(TombstoneWriter(runtime, group, limits))) if act else None

        subjects = SubjectResults(runtime.settings, engine.plan)
        scans, receipts, interruption = [], [], None
        for name in names:
            stated_as = outputs[name].stated_as
            branches = search.branches(stated_as)
            is_aggregated = not any(map(rules_to_judge, branches))
            obstacle, problems = why_not_erasable(outputs[name], name, configs[name]), []
            output = search.scan(name, stated_as, keys, is_erasable=not obstacle)
            try:
                if not (interruption or is_aggregated):
                    _purge_topic(output, progress(name), writer)
                    problems = output.blind_spots(search.secret, known := KnownFields(runtime, group, name))
                    if act:
                        known.save()
            except OpenTransaction as hidden:
                problems = [f"{hidden}; purge again when it has ended"]
            except _INTERRUPTIONS as error:
                interruption = _cut_short(error)
            problems += filter(None, [interruption, in_flight])
            problems += [text for listed in engine.plan.lists for text in listed.problems()]
            if problems or output.records_not_judged:
                subjects.cap(UNKNOWN)
            if output.records_read and (unjudged := list(state_problems(engine.plan, branches))):
                problems += unjudged
                subjects.cap(NOT_ERASED)
            scans.append(output)
            receipts.append(topic_receipt(output, configs[name], obstacle, problems, acted=act))
            if is_aggregated:
                receipts[-1].aggregated = True
                subjects.cap(AGGREGATED)
        for topic_keys in keys if act and not interruption else ():
            topic_keys.destroy()
        key_receipts = [topic_keys.receipt(acted=act) for topic_keys in keys]
        is_gone = wait and not interruption and _wait(runtime, group, scans, receipts, keys, key_receipts)
        for output in scans:
            _add_subjects(subjects, output, is_gone=is_gone)
        for subject in {subject for topic_keys in keys for subject in topic_keys.subjects_with_live_keys()}:
            subjects.add(subject, 0, TO_ERASE)
        if not all(topic_keys.is_read_to_end for topic_keys in keys):
            subjects.cap(UNKNOWN)
    finished_at = datetime.now(UTC).isoformat(timespec="seconds")
    return Receipt(
        pipeline.name,
        finished_at,
        act,
        receipts,
        other_places(pipeline, [*search.ruled]),
        key_receipts,
        request,
        *subjects.digests(),
        subjects.receipts(),
        is_gone,
        state=state_receipts(engine.plan),
    )


def _wait(
    runtime: Runtime,
    group: str,
    scans: list[OutputScan],
    receipts: list[TopicReceipt],
    keys: list[SubjectKeys],
    key_receipts: list[KeyReceipt],
) -> bool:
    """Waits for compaction, and returns whether all that was erased is gone. The receipts say why not."""
    outputs = [
        (*pair, pair[1].keys_to_erase) for pair in zip(scans, receipts, strict=True) if pair[0].is_erasable
    ]
    key_topics = [(*pair, pair[1].keys_to_destroy) for pair in zip(keys, key_receipts, strict=True)]
    both: list[tuple[OutputScan | SubjectKeys, TopicReceipt | KeyReceipt, int]] = [*outputs, *key_topics]
    for _, receipt, unerased in both:
        if unerased and not receipt.problems:
            receipt.problems.append("these will not leave the log until they are erased; add --yes")
    due = [(log, receipt) for log, receipt, _ in both if not receipt.problems]
    try:
        cluster = runtime.output_cluster
        configs = runtime.retrier.retry(lambda: [cluster.config(log.topic) or {} for log, _ in due])
        topics = [
            ErasedBytes(log.topic, config, log.left_in_log, receipt.problems)
            for (log, receipt), config in zip(due, configs, strict=True)
        ]
        wait_for_compaction(runtime, group, topics)
    except _INTERRUPTIONS as error:
        for _, receipt in due:
            receipt.problems.append(f"erased bytes may still be in the log: {_cut_short(error)}")
    for _, topic, _ in outputs:
        if not topic.problems:
            topic.records_awaiting_compaction, topic.idle_partitions = 0, []
    return not any(result.problems for result in receipts) and not any(
        result.problems for result in key_receipts
    )


def _add_subjects(subjects: SubjectResults, output: OutputScan, *, is_gone: bool) -> None:
    unerased = output.to_erase()
    for subject, found in output.subjects.items():
        if found.has_unerasable:
            result = NOT_ERASED
        elif any(message_key in unerased for message_key in found.keys):
            result = TO_ERASE
        else:
            result = ERASED if is_gone else AWAITING_COMPACTION
        subjects.add(subject, found.count, result)
    for subject in output.named_subjects.union(*output.still_shown.values()):
        subjects.add(subject, 0, NOT_ERASED)


def _cut_short(error: Exception) -> str:
    return f"the purge was cut short ({str(error) or 'it was told to stop'}); purge again"


def _purge_topic(output: OutputScan, progress: ScanProgress, writer: TombstoneWriter | None) -> None:
    output.read_on(progress)
    if output.is_erasable:
        output.match_old_partitions()
        if writer:
            writer.erase(output)
    output.read_on()
