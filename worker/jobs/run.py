"""Runs one worker: checks the topics, serves the health probes and runs the delivery loop."""

from collections import ChainMap
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from typing import cast

from prometheus_client import ProcessCollector

from worker.config.spec import Pipeline
from worker.delivery.cluster_monitor import ClusterMonitor
from worker.delivery.runtime import Runtime
from worker.delivery.source import GroupSource
from worker.formats.json import READER
from worker.jobs.computed_topics import LiveTopics
from worker.jobs.digest_history import DigestHistory
from worker.jobs.fingerprints import SecretGuard
from worker.jobs.loop_setup import open_loop
from worker.jobs.lost_encryption_keys import key_topic_ids
from worker.jobs.members import member_number
from worker.jobs.offsets import check_group, commit_start
from worker.jobs.pattern_inputs import follow_pattern
from worker.jobs.topics import Topics, check_topics, input_names, provide_for_offsets
from worker.jobs.workers import report_to_parent
from worker.kafka.offsets import Commits, Offsets
from worker.monitoring.logs import log
from worker.monitoring.probes import serve_probes
from worker.monitoring.progress import totals


def run_worker(runtime: Runtime, pipeline: Pipeline, *, create_topics: bool, until_caught_up: bool) -> None:
    """Runs until caught up, if that is asked for. Otherwise it ends by raising, as with StopRequested."""
    log.info("starting", version=version("tailrace"), json_reader=READER)
    secret = SecretGuard(runtime.settings, pipeline)
    runtime.health.report("start", "starting")
    cluster, state = runtime.input_cluster, pipeline.state_needs
    with _probes(runtime):
        topics, ends = runtime.retrier.wait_for(lambda: _topics_and_ends(runtime, pipeline, create_topics))
        if not topics.inputs:
            log.warning("no topic matches yet", pattern=pipeline.input.pattern)
        key_ids = runtime.retrier.wait_for(lambda: key_topic_ids(runtime, pipeline))
        digests = DigestHistory()

        def check_commits(commits: Commits) -> None:
            secret.check(commits)
            digests.learn(commits)

        source = GroupSource(
            runtime,
            cluster,
            pipeline.group,
            list(topics.inputs),
            pipeline.batch,
            metadata=ChainMap(secret.metadata, key_ids, cast(dict[str, str], digests)),
            check_commits=check_commits,
            topics_come_and_go=bool(pipeline.input.pattern),
            election_topic=pipeline.state_topic if state and not state.is_partitioned else None,
        )
        find_inputs = partial(input_names, runtime, pipeline) if pipeline.input.pattern else None
        monitor = ClusterMonitor(runtime, source, lambda inputs: topics.needed_for(inputs), find_inputs)

        def between_transactions() -> bool:
            nonlocal topics
            if monitor.inputs_have_changed and not runtime.retrier.stopping:
                topics = follow_pattern(runtime, pipeline, source, loop, topics, create=create_topics)
                if list(topics.inputs) != source.topics:
                    source.switch_to(list(topics.inputs))
                monitor.inputs_have_changed = False
            return until_caught_up and source.has_passed(ends)

        computed = (
            LiveTopics(runtime, pipeline, topics, create=create_topics) if pipeline.computes_topics else None
        )
        with open_loop(runtime, pipeline, source, topics.limits, topics=computed) as loop, monitor.running():
            digests.follow(loop.engine.plan)
            digests.learn(runtime.retrier.wait_for(lambda: check_group(runtime, pipeline, topics, secret)))
            runtime.retrier.wait_for(lambda: commit_start(runtime, pipeline, topics, source))
            runtime.health.clear("start")
            log.info(
                "started", pipeline=pipeline.name, group=source.group, guarantee=runtime.settings.guarantee
            )
            try:
                loop.run(finished=between_transactions)
            finally:
                log.info("stopping", **totals(runtime.metrics))


def _topics_and_ends(runtime: Runtime, pipeline: Pipeline, create: bool) -> tuple[Topics, Offsets]:
    topics = check_topics(runtime, pipeline, create=create)
    provide_for_offsets(runtime, topics.inputs)
    return topics, runtime.input_cluster.ends(topics.input_partitions)


@contextmanager
def _probes(runtime: Runtime) -> Iterator[None]:
    metrics, health = runtime.metrics, runtime.health
    metrics.ready.read = lambda: [((), not health.why_not_ready())]
    ProcessCollector(registry=metrics.registry)
    is_alone = member_number() is None
    with serve_probes(runtime.settings, metrics.registry, health) if is_alone else report_to_parent(runtime):
        yield
