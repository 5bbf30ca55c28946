"""A worker from start to stop: checks, probes, and the loop."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version

from worker.config.spec import Pipeline
from worker.delivery.cluster_monitor import ClusterMonitor
from worker.delivery.runtime import Runtime
from worker.delivery.source import GroupSource
from worker.formats.json import READER
from worker.jobs.assembly import open_loop
from worker.jobs.fingerprints import SecretGuard
from worker.jobs.offsets import check_group, commit_start
from worker.jobs.topics import check_topics
from worker.monitoring.logs import log
from worker.monitoring.probes import ProbeServer
from worker.monitoring.progress import totals
from worker.records.errors import SettingsError


def run_worker(runtime: Runtime, pipeline: Pipeline, *, create_topics: bool, until_caught_up: bool) -> None:
    """Returns once caught up, if that is asked for. Otherwise it ends by raising, as with StopRequested."""
    log.info("starting", version=version("tailrace"), json_reader=READER)
    secret = SecretGuard(runtime.settings, pipeline)
    runtime.health.report("start", "starting")
    cluster = runtime.input_cluster
    with _probes(runtime):
        topics = runtime.waiter.wait_for(lambda: check_topics(runtime, pipeline, create=create_topics))
        ends = runtime.waiter.wait_for(lambda: cluster.ends(topics.input_partitions))
        source = GroupSource(
            runtime,
            cluster,
            pipeline.group,
            pipeline.input.topics,
            pipeline.batch,
            metadata=secret.metadata,
            check_commits=secret.check,
        )
        with (
            open_loop(runtime, pipeline, source, topics.limits) as loop,
            ClusterMonitor(runtime, source, topics.limits).running(),
        ):
            runtime.waiter.wait_for(lambda: check_group(runtime, pipeline, topics.input_partitions, secret))
            runtime.waiter.wait_for(lambda: commit_start(runtime, pipeline, topics.input_partitions, source))
            runtime.health.clear("start")
            log.info(
                "started", pipeline=pipeline.name, group=source.group, guarantee=runtime.settings.guarantee
            )
            try:
                loop.run(finished=lambda: until_caught_up and source.has_passed(ends))
            finally:
                log.info("stopping", **totals(runtime.metrics))


@contextmanager
def _probes(runtime: Runtime) -> Iterator[None]:
    settings = runtime.settings
    # Unless the port was chosen, a second worker on the same machine takes any other.
    ports = [settings.http_port] if "http_port" in settings.model_fields_set else [settings.http_port, 0]
    for port in ports:
        try:
            server = ProbeServer(settings.http_host, port, runtime.metrics, runtime.health)
            break
        except OSError as error:
            problem = f"cannot listen on {settings.http_host}:{port}: {error.strerror}"
    else:
        raise SettingsError(f"{problem}; set TAILRACE_HTTP_HOST or TAILRACE_HTTP_PORT")
    log.info("serving /metrics, /healthz and /readyz", host=settings.http_host, port=server.port)
    with server.serving():
        yield
