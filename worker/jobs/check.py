"""What can be learnt from a cluster without consuming anything or committing."""

from confluent_kafka import Message

from worker.config.spec import Pipeline
from worker.delivery.runtime import Runtime
from worker.delivery.scanning import scan
from worker.delivery.sinks import TransactionalSink
from worker.delivery.start_offsets import group_starts
from worker.engine.schema_checks import check_schemas
from worker.jobs.services import open_engine
from worker.jobs.topics import check_topics
from worker.records.errors import ServiceRefused


def check_connection(runtime: Runtime, pipeline: Pipeline) -> None:
    """Raises what would stop a worker at its start."""
    cluster = runtime.input_cluster
    topics = runtime.waiter.retry(lambda: check_topics(cluster, runtime.waiter, pipeline))
    group_starts(runtime, cluster, pipeline.group, topics.input_partitions)
    if runtime.settings.guarantee == "exactly-once":
        # An id of its own, since a live worker's would be fenced.
        TransactionalSink(runtime, runtime.output_cluster, {}, f"{pipeline.group}::check").open(seconds=10)
    with open_engine(runtime, pipeline, topics.compacted, needs_secret=False) as engine:
        runtime.waiter.retry(lambda: check_schemas(pipeline, engine.codecs))


def latest_records(runtime: Runtime, pipeline: Pipeline, count: int) -> list[Message]:
    """The newest of the input, oldest first."""
    cluster = runtime.input_cluster
    found = runtime.waiter.retry(lambda: cluster.topics(pipeline.input.topics))
    if missing := [name for name in pipeline.input.topics if name not in found]:
        raise ServiceRefused(f"input topic {', '.join(missing)} does not exist; correct its name")
    partitions = [each for topic in found.values() for each in topic.partitions]
    firsts, ends = runtime.waiter.retry(lambda: (cluster.beginnings(partitions), cluster.ends(partitions)))
    newest: list[Message] = []
    # Transaction markers and compaction leave offsets without records, so it may take several looks.
    span = count
    while len(newest) < count and ends != firsts:
        starts = {each: max(firsts[each], end - span) for each, end in ends.items()}
        for records in scan(cluster, runtime.waiter, pipeline.group, starts, ends):
            newest = sorted([*newest, *records], key=lambda each: (each.timestamp()[1], each.offset()))[
                -count:
            ]
        ends, span = starts, span * 4
    return newest
