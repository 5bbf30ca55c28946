"""A purge from start to finish."""

from collections.abc import Callable
from contextlib import ExitStack, closing
from datetime import UTC, datetime

from worker.config.spec import Pipeline
from worker.delivery.key_topics import open_keys
from worker.delivery.limits import Limits
from worker.delivery.runtime import Runtime
from worker.delivery.scanning import ScanProgress
from worker.delivery.start_offsets import input_commits
from worker.jobs.fingerprints import SecretGuard
from worker.jobs.open_transactions import OpenTransaction
from worker.jobs.output_topics import published_topics
from worker.jobs.purge.encryption import EncryptedRecords, subject_keys
from worker.jobs.purge.input_index import InputIndex
from worker.jobs.purge.matcher import RuleMatcher
from worker.jobs.purge.output_scan import OutputScan
from worker.jobs.purge.receipt import Receipt, other_places, topic_receipt, why_not_erasable
from worker.jobs.purge.tombstones import TombstoneWriter
from worker.jobs.services import open_engine
from worker.jobs.topics import existing_topics, input_names, partitions_of
from worker.kafka.errors import CannotContinue, MessageRefused, StopRequested
from worker.planning.published import delete_rules
from worker.records.errors import ServiceRefused, ServiceUnavailable, SetupError


def purge_history(
    runtime: Runtime, pipeline: Pipeline, progress: Callable[[str], ScanProgress], *, act: bool
) -> Receipt:
    """Once it has begun to read, whatever stops it is told in the receipt."""
    cluster, retry, group = runtime.output_cluster, runtime.waiter.retry, pipeline.group
    secret = SecretGuard(runtime.settings, pipeline)
    with ExitStack() as stack:
        decrypts = not all(use.encrypts for use in pipeline.key_uses)
        live = stack.enter_context(open_keys(runtime, pipeline)) if decrypts else None
        engine = stack.enter_context(
            open_engine(runtime, _tombstoning_deletes(pipeline), read_only=True, keys=live)
        )
        if not (ruled := {each.output.topic for each in engine.plan.branches if delete_rules(each)}):
            raise SetupError(f"{pipeline.file}: there is nothing to purge by; add a delete_record step")
        inputs = retry(lambda: runtime.input_cluster.topics(input_names(runtime, pipeline)))
        outputs = published_topics(runtime, pipeline, pipeline.input.topics or inputs)
        names = [name for name, each in outputs.items() if each.stated_as & ruled]
        if not names:
            raise CannotContinue(
                f"there is nothing to purge: no topic that matches {pipeline.input.pattern} has an output"
            )
        secret.check(input_commits(runtime, group, partitions_of(inputs)))
        configs = retry(lambda: {name: cluster.config(name) for name in existing_topics(cluster, names)})
        limits = {name: Limits.from_config(name, config or {}) for name, config in configs.items()}
        keys = subject_keys(runtime, engine.plan, acts=act)
        writer = stack.enter_context(closing(TombstoneWriter(runtime, group, limits))) if act else None
        index = stack.enter_context(
            closing(InputIndex(runtime, engine, progress, pipeline.input.topics or list(inputs)))
        )

        receipts, interruption = [], None
        for name in names:
            stated_as = outputs[name].stated_as
            output = OutputScan(
                runtime,
                group,
                RuleMatcher(engine, index, name, stated_as),
                EncryptedRecords(engine, keys, stated_as),
            )
            obstacle, problems = why_not_erasable(outputs[name], name, configs[name]), []
            try:
                if not interruption:
                    _purge_topic(output, progress(name), writer, is_erasable=not obstacle)
                    problems = output.matcher.blind_spots(secret)
            except OpenTransaction as hidden:
                problems = [f"{hidden}; purge again when it has ended"]
            except (ServiceUnavailable, ServiceRefused, MessageRefused, StopRequested) as error:
                interruption = f"the purge was cut short ({str(error) or 'it was told to stop'}); purge again"
            problems += [interruption] if interruption else []
            receipts.append(topic_receipt(output, configs[name], obstacle, problems, acted=act))
        for each in keys if act and not interruption else ():
            each.destroy()
    finished_at = datetime.now(UTC).isoformat(timespec="seconds")
    return Receipt(
        pipeline.name,
        finished_at,
        act,
        receipts,
        other_places(pipeline, [*ruled]),
        [each.receipt(acted=act) for each in keys],
    )


def _purge_topic(
    output: OutputScan, progress: ScanProgress, writer: TombstoneWriter | None, *, is_erasable: bool
) -> None:
    output.read_on(progress)
    if is_erasable:
        output.match_old_partitions()
        if writer:
            writer.erase(output)
    output.read_on()


def _tombstoning_deletes(pipeline: Pipeline) -> Pipeline:
    """A copy whose steps run as written, and whose only tombstones show the keys of deleted records."""
    changes = {"compacted": True, "tombstones": "deletes", "unmatched": "ignore"}
    outputs = [each.model_copy(update=changes) for each in pipeline.outputs]
    return pipeline.model_copy(update={"outputs": outputs, "pushdown": False})
