"""Switches a running worker to new input topics when the topics that match its pattern change."""

from functools import partial

from worker.config.spec import Pipeline
from worker.delivery.runtime import Runtime
from worker.delivery.source import GroupSource
from worker.jobs.loop_setup import Assembly
from worker.jobs.topics import Topics, check_topics, input_topics, partitions_of, provide_for_offsets
from worker.monitoring.logs import log


def follow_pattern(
    runtime: Runtime,
    pipeline: Pipeline,
    source: GroupSource,
    assembly: Assembly,
    old: Topics,
    *,
    create: bool,
) -> Topics:
    """Prepares the loop for the topics that match now, and returns them.

    Call it between transactions. A topic that cannot be served raises, before any of it is read.
    """
    wait_for = runtime.retrier.wait_for
    if not source.topics:
        wait_for(partial(_commit_beginnings, runtime, pipeline, source))
    new = wait_for(lambda: check_topics(runtime, pipeline, create=create, known=old.limits))
    if new.inputs.keys() == old.inputs.keys():
        return old
    wait_for(lambda: provide_for_offsets(runtime, new.inputs))
    log.info(
        "the input topics have changed",
        added=sorted(new.inputs.keys() - old.inputs.keys()),
        deleted=sorted(old.inputs.keys() - new.inputs.keys()),
    )
    assembly.switch_to(list(new.inputs), new.limits)
    return new


def _commit_beginnings(runtime: Runtime, pipeline: Pipeline, source: GroupSource) -> None:
    """Commits the topics' first offsets.

    Without any, a restart would find the group new and apply `input.start`.
    """
    inputs = input_topics(runtime, pipeline)
    provide_for_offsets(runtime, inputs)
    source.start_new_topics_at(runtime.input_cluster.beginnings(partitions_of(inputs)))
