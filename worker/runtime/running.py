"""A worker from start to stop: checks, probes, and the loop."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from worker.monitoring.logs import log
from worker.monitoring.probes import ProbeServer
from worker.monitoring.progress import totals
from worker.pipeline.spec import Pipeline
from worker.records.errors import ServiceUnavailable
from worker.runtime.assembly import open_loop
from worker.runtime.cluster import Cluster
from worker.runtime.context import Context
from worker.runtime.errors import SettingsError
from worker.runtime.offsets import Offsets
from worker.runtime.source import Source
from worker.runtime.topics import Topics, check_topics
from worker.runtime.watch import Watch


def run_worker(context: Context, pipeline: Pipeline, *, create_topics: bool, until_caught_up: bool) -> None:
    """Returns once caught up, if that is asked for. Otherwise it ends by raising, as with StopRequested."""
    context.settings.secret(required=pipeline.needs_secret)
    context.health.report("start", "starting")
    source = Source(context, pipeline.group, pipeline.input.topics, pipeline.batch)
    with _probes(context):
        cluster = Cluster(context.clients)
        topics = context.patiently(lambda: check_topics(cluster, pipeline, create=create_topics))
        ends = context.patiently(lambda: _prepare_group(cluster, pipeline, topics))
        with (
            open_loop(context, pipeline, topics, source) as loop,
            Watch(context, cluster, topics.names, source).watching(),
        ):
            context.health.clear("start")
            log.info(
                "started", pipeline=pipeline.name, group=pipeline.group, guarantee=context.settings.guarantee
            )
            try:
                loop.run(finished=caught_up(cluster, source, ends) if until_caught_up else lambda: False)
            finally:
                log.info("stopping", **totals(context.metrics))


def caught_up(cluster: Cluster, source: Source, ends: Offsets) -> Callable[[], bool]:
    """A test of whether the whole group, with any other members, has committed up to these offsets."""
    next_question = 0.0

    def test() -> bool:
        nonlocal next_question
        ours = source.positions
        if any(ours[each] < end for each, end in ends.items() if each in ours):
            return False
        if ours.keys() >= ends.keys():
            return True
        if time.monotonic() < next_question:
            return False
        next_question = time.monotonic() + 1
        try:
            committed = cluster.committed(source.group)
        except ServiceUnavailable:
            return False
        return all(committed.get(each, -1) >= end for each, end in ends.items())

    return test


def _prepare_group(cluster: Cluster, pipeline: Pipeline, topics: Topics) -> Offsets:
    """Gives the input's ends, and commits them for a new group that is to start there.

    From then on a partition without an offset is a new one, and is read from its beginning.
    """
    known = {topic for topic, _ in cluster.committed(pipeline.group)}
    ends = cluster.ends(topics.input_partitions)
    fresh = {(topic, number): end for (topic, number), end in ends.items() if topic not in known}
    if fresh and pipeline.input.start == "latest":
        cluster.commit_if_empty(pipeline.group, fresh)
    return ends


@contextmanager
def _probes(context: Context) -> Iterator[None]:
    settings = context.settings
    # Unless the port was chosen, a second worker on the same machine takes any other.
    ports = [settings.http_port] if "http_port" in settings.model_fields_set else [settings.http_port, 0]
    for port in ports:
        try:
            server = ProbeServer(settings.http_host, port, context.metrics, context.health)
            break
        except OSError as error:
            problem = f"cannot listen on {settings.http_host}:{port}: {error.strerror}"
    else:
        raise SettingsError(f"{problem}; set TAILRACE_HTTP_HOST or TAILRACE_HTTP_PORT")
    log.info("serving /metrics, /healthz and /readyz", host=settings.http_host, port=server.port)
    with server.serving():
        yield
