"""Checks a pipeline's topics, permissions and schemas on a live cluster, without consuming or committing."""

from worker.config.spec import Pipeline
from worker.config.wrapping import has_wrapping
from worker.delivery.encryption_keys import open_keys
from worker.delivery.runtime import Runtime
from worker.delivery.sinks import TransactionalSink
from worker.delivery.start_offsets import group_starts
from worker.engine.schema_checks import check_topic_schemas
from worker.jobs.computed_topics import ExistingTopics
from worker.jobs.fingerprints import SecretGuard
from worker.jobs.offsets import check_group
from worker.jobs.services import open_engine
from worker.jobs.topics import Topics, check_topics, provide_for_offsets
from worker.monitoring.logs import log


def check_connection(runtime: Runtime, pipeline: Pipeline) -> Topics:
    """Raises any error that would stop a worker at its start, and otherwise returns the topics."""
    cluster = runtime.input_cluster
    topics = runtime.retrier.retry(lambda: check_topics(runtime, pipeline))
    if not topics.inputs:
        log.warning("no topic matches yet", pattern=pipeline.input.pattern)
    runtime.retrier.retry(lambda: provide_for_offsets(runtime, topics.inputs, validate_only=True))
    secret = SecretGuard(runtime.settings, pipeline, required=False)
    runtime.retrier.retry(lambda: check_group(runtime, pipeline, topics, secret))
    group_starts(
        runtime,
        cluster,
        pipeline.group,
        topics.input_partitions,
        topics_come_and_go=bool(pipeline.input.pattern),
    )
    if runtime.settings.guarantee == "exactly-once":
        # The check has its own transactional id, since using a live worker's would fence that worker.
        TransactionalSink(runtime, runtime.output_cluster, {}, f"{pipeline.group}::check").open(seconds=10)
    if has_wrapping(runtime.settings):
        with open_keys(runtime, pipeline, read_only=True):
            pass  # Opening has shown that the secret is the right one.
    with open_engine(
        runtime, pipeline, topics.compacted, checking=True, topics=ExistingTopics(topics)
    ) as engine:
        engine.use_topics(list(topics.inputs))
        runtime.retrier.retry(lambda: check_topic_schemas(engine, list(topics.inputs)))
        followed = runtime.retrier.retry(lambda: runtime.output_cluster.topics(engine.selective_topics))
        for topic in followed.values():
            topic.require("Read")
    return topics
