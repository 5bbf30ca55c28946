"""A purge from start to finish."""

from collections.abc import Callable, Mapping
from contextlib import closing
from datetime import UTC, datetime
from functools import partial

from worker.config.spec import Pipeline
from worker.delivery.limits import Limits
from worker.delivery.runtime import Runtime
from worker.delivery.scanning import ScanProgress
from worker.jobs.purge.input_index import InputIndex
from worker.jobs.purge.output_scan import Survey
from worker.jobs.purge.receipt import Receipt, TopicReceipt, compaction_deadline, counted, retention
from worker.jobs.purge.tombstones import Eraser
from worker.jobs.services import open_engine
from worker.planning.published import delete_rules
from worker.records.errors import ServiceRefused, SetupError


def purge_history(
    runtime: Runtime, pipeline: Pipeline, progress: Callable[[str], ScanProgress], *, act: bool
) -> Receipt:
    cluster = runtime.input_cluster
    with (
        open_engine(runtime, _erasing_everywhere(pipeline), read_only=True) as engine,
        closing(InputIndex(runtime, cluster, engine, progress)) as index,
    ):
        names = list(dict.fromkeys(each.output.topic for each in engine.plan.branches if delete_rules(each)))
        if not names:
            raise SetupError(f"{pipeline.file}: there is nothing to purge by; add a delete_record step")
        found = runtime.waiter.retry(lambda: cluster.topics(names))
        if missing := [name for name in names if name not in found]:
            raise ServiceRefused(
                f"topic {', '.join(missing)} does not exist; correct its name, or the cluster's"
            )
        eraser = Eraser(runtime, pipeline.group) if act else None
        receipts = []
        for name in names:
            config = runtime.waiter.retry(partial(cluster.config, name))
            obstacle = _obstacle(pipeline, name, config)
            survey = Survey(runtime, cluster, engine, index, name)
            survey.advance(progress(name))
            if survey.has_strays and not obstacle:
                survey.find_strays()
            if eraser and not obstacle:
                eraser.erase(survey)
            survey.advance()
            receipts.append(_receipt(survey, config, obstacle, act))
    finished_at = datetime.now(UTC).isoformat(timespec="seconds")
    return Receipt(pipeline.name, finished_at, act, receipts, _other_places(pipeline, names))


def _erasing_everywhere(pipeline: Pipeline) -> Pipeline:
    """With its steps in the written order, and a tombstone for each deleted record to show its key."""
    outputs = [
        each.model_copy(update={"compacted": True, "tombstones": "deletes", "unmatched": "ignore"})
        for each in pipeline.outputs
    ]
    return pipeline.model_copy(update={"outputs": outputs, "pushdown": False})


def _is_compacted(topic: str, config: Mapping[str, str] | None) -> bool | None:
    return None if config is None else Limits.from_config(topic, config).compacted


def _obstacle(pipeline: Pipeline, topic: str, config: Mapping[str, str] | None) -> str | None:
    """Why tombstones cannot erase anything here."""
    if config is None:
        return f"the broker will not say whether {topic} is compacted; grant DescribeConfigs on it"
    if not _is_compacted(topic, config):
        return (
            f"{topic} is not compacted, and its retention is {retention(config)}; wait, or delete its records"
        )
    if any(each.topic == topic and each.tombstones == "none" for each in pipeline.outputs):
        return f"the output {topic} says `tombstones: none`; change that to `deletes`"
    return None


def _receipt(
    survey: Survey, config: Mapping[str, str] | None, obstacle: str | None, acted: bool
) -> TopicReceipt:
    matching = survey.versions.total()
    receipt = TopicReceipt(
        topic=survey.topic,
        compacted=_is_compacted(survey.topic, config),
        retention=retention(config),
        compaction_deadline_ms=compaction_deadline(config),
        judged_by=sorted(survey.methods),
        records_scanned=survey.scanned,
        records_matching=matching,
        records_not_judged=survey.unjudged,
        keys_to_erase=0 if obstacle else len(survey.due()),
        keys_erased=sum(
            each.tombstones_written > 0 and not each.is_latest for each in survey.matches.values()
        ),
        records_awaiting_compaction=0 if obstacle else matching - survey.keyless,
        records_not_erasable=matching if obstacle else survey.keyless,
        idle_partitions=[] if obstacle else sorted(survey.versions.keys() - survey.busy_partitions),
    )
    if receipt.records_not_erasable:
        why = obstacle or f"they have no key; the retention of {survey.topic} is {receipt.retention}"
        receipt.problems.append(f"{counted(receipt.records_not_erasable, 'record')} cannot be erased: {why}")
    if survey.unjudged:
        receipt.problems.append(
            f"{counted(survey.unjudged, 'record')} could not be judged: they do not show what a rule "
            "reads, and the input has no record with their key and time; "
            f"the retention of {survey.topic} is {receipt.retention}"
        )
    if acted and receipt.keys_to_erase:
        receipt.problems.append(
            f"{counted(receipt.keys_to_erase, 'key')} remain, since matching records keep arriving; "
            "roll the rule out to every worker, then purge again"
        )
    return receipt


def _other_places(pipeline: Pipeline, purged: list[str]) -> list[str]:
    places = [f"the input, {', '.join(pipeline.input.topics)}, which Tailrace never changes"]
    if others := sorted({each.topic for each in pipeline.outputs} - set(purged)):
        places.append(f"the outputs that lie below no delete rule: {', '.join(others)}")
    letters = f" ({pipeline.dead_letter.topic})" if pipeline.dead_letter else ""
    return [
        *places,
        f"dead letters that were written with include_record{letters}",
        "aborted transactions, which stay in a log until it is compacted or expires",
        "the tombstones' own keys, and whatever has been copied from these topics",
    ]
