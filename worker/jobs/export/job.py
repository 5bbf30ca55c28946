"""Finds one person's records in every output, as a purge would, and gives them as JSON lines."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import partial

from confluent_kafka import Message

from worker.config.spec import Pipeline
from worker.config.wrapping import has_wrapping
from worker.delivery.runtime import Runtime
from worker.delivery.scanning import ScanProgress
from worker.engine.batch import Headers
from worker.jobs.export.records import Decryption, RecordLines
from worker.jobs.open_transactions import OpenTransaction
from worker.jobs.purge.encryption import subject_keys
from worker.jobs.purge.known_fields import KnownFields
from worker.jobs.purge.output_scan import OutputScan
from worker.jobs.purge.search import OutputSearch, open_search
from worker.jobs.topics import existing_topics
from worker.monitoring.logs import log
from worker.planning.output_delete_rules import delete_rules, rules_to_judge, why_state_is_needed


def export_subject(
    runtime: Runtime,
    pipeline: Pipeline,
    progress: Callable[[str], ScanProgress],
    write: Callable[[bytes], object],
) -> list[str]:
    """Writes a line for each record of the pipeline's subject. Returns why there may be more."""
    with ExitStack() as stack:
        search = stack.enter_context(open_search(runtime, pipeline, progress))
        outputs, problems = search.outputs(pipeline), []
        runtime.retrier.retry(lambda: existing_topics(runtime.output_cluster, list(outputs)))
        keys = subject_keys(runtime, search.engine, acts=False) if has_wrapping(runtime.settings) else []
        if not keys and any(use.encrypts for use in pipeline.key_uses):
            log.warning("encrypted fields stay encrypted, since no wrapping secret or key is set")
        decryption = Decryption(runtime, pipeline.group, keys, stack)
        for topic, written in outputs.items():
            branches = search.branches(written.stated_as)
            if not all(map(delete_rules, branches)):
                problems.append(
                    f"{topic} lies below no rule that names a person; give the input's field with --field"
                )
            elif any(map(rules_to_judge, branches)):  # Otherwise it holds only aggregates.
                lines = RecordLines(search.engine, branches, decryption)
                output = search.scan(topic, written.stated_as, keys, is_erasable=False)
                output.on_match = partial(_write_record, lines, write)
                problems += _read(runtime, search, output, progress(topic))
                problems += [f"{topic}: {problem}" for problem in lines.problems()]
                reasons = dict.fromkeys(why_state_is_needed(branch, pipeline) for branch in branches)
                problems += [f"{topic}: {reason}" for reason in reasons if reason and output.records_read]
                log.info("exported", topic=topic, records=lines.count, of=output.records_read)
        problems += [
            f"a transaction hides the end of {found.topic}" for found in keys if not found.is_read_to_end
        ]
    return problems


def _write_record(
    lines: RecordLines, write: Callable[[bytes], object], record: Message, headers: Headers
) -> None:
    write(lines.line(record, headers) + b"\n")


def _read(
    runtime: Runtime, search: OutputSearch, output: OutputScan, progress: ScanProgress
) -> Iterator[str]:
    """Reads one output, and yields what keeps its export from being complete."""
    try:
        output.read_on(progress)
    except OpenTransaction as hidden:
        yield f"{hidden}; export again when it has ended"
    if count := output.records_in_doubt:
        yield (
            f"{output.topic}: {count:,} of its records could not be judged, since neither they nor the input "
            "show whose they are"
        )
    yield from output.blind_spots(
        search.secret, KnownFields(runtime, search.engine.plan.pipeline.group, output.topic)
    )
