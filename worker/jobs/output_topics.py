"""Works out which topics a pipeline writes, once its input topics are known."""

from collections.abc import Collection
from typing import NamedTuple

from worker.config.spec import Pipeline
from worker.config.topic_names import is_computed, is_template
from worker.delivery.runtime import Runtime
from worker.kafka.errors import CannotContinue
from worker.planning.plan import Branch
from worker.planning.planner import plan
from worker.planning.services import Services


class WrittenTopic(NamedTuple):
    """The outputs that write to one topic, and the input topics whose records may reach it."""

    branches: list[Branch]
    inputs: list[str]
    is_orphan: bool = False  # Only its name says that it is an output, since no input leads to it.

    @property
    def stated_as(self) -> set[str]:
        return {branch.output.topic for branch in self.branches}

    @property
    def is_computed(self) -> bool:
        return all(map(is_computed, self.stated_as))

    @property
    def keeps_partitions(self) -> bool:
        return any(branch.output.partition == "keep" for branch in self.branches)

    @property
    def stated_compaction(self) -> bool | None:
        stated = (branch.output.compacted for branch in self.branches)
        return next((is_compacted for is_compacted in stated if is_compacted is not None), None)


def output_topics(pipeline: Pipeline, inputs: Collection[str]) -> dict[str, WrittenTopic]:
    """Returns the written topics by name.

    A `{name}` output has none for an input that its conditions exclude.
    """
    names, topics = pipeline.topic_names, dict[str, WrittenTopic]()
    letters = pipeline.dead_letter and pipeline.dead_letter.topic
    for branch in (branch for branch in plan(pipeline, Services()).branches if not branch.topic):
        stated = branch.output.topic
        feeding: dict[str, list[str]] = {} if is_template(stated) else {stated: []}
        for source in filter(branch.route.may_take, inputs):
            if problem := names.why_illegal(source, [stated]):
                raise CannotContinue(problem)
            if (name := names.outputs_for(source)[stated]) == letters:
                raise CannotContinue(
                    f"for topic {source}, output {stated} would be {name}, "
                    "which holds the dead letters; rename one of them"
                )
            feeding.setdefault(name, []).append(source)
        for name, sources in feeding.items():
            _add(topics, name, branch, sources)
    return topics


def computed_topics(runtime: Runtime, pipeline: Pipeline, inputs: Collection[str]) -> dict[str, WrittenTopic]:
    """The existing topics that belong to outputs with a computed topic, by their `matches`."""
    if not pipeline.computes_topics:
        return {}
    names, existing = pipeline.topic_names, runtime.output_cluster.topic_names()
    topics: dict[str, WrittenTopic] = {}
    for branch in (branch for branch in plan(pipeline, Services()).branches if branch.topic):
        sources = list(filter(branch.route.may_take, inputs))
        for name in names.computed_among(branch.output.topic, existing):
            _add(topics, name, branch, sources)
    return topics


def _add(topics: dict[str, WrittenTopic], name: str, branch: Branch, sources: list[str]) -> None:
    known = topics.get(name, WrittenTopic([], []))
    topics[name] = WrittenTopic([*known.branches, branch], sorted({*known.inputs, *sources}))


def published_topics(
    runtime: Runtime, pipeline: Pipeline, inputs: Collection[str]
) -> dict[str, WrittenTopic]:
    """Returns the written topics, without those of `{name}` outputs that no worker has created yet."""
    topics = output_topics(pipeline, inputs)
    topics |= runtime.retrier.retry(lambda: computed_topics(runtime, pipeline, inputs))
    existing = runtime.retrier.retry(lambda: runtime.output_cluster.topics(topics))
    return {
        name: written for name, written in topics.items() if name in existing or name in written.stated_as
    }


def orphaned_topics(runtime: Runtime, pipeline: Pipeline, known: Collection[str]) -> dict[str, WrittenTopic]:
    """Finds the topics outside `known` whose names fit a `{name}` output, as a deleted input leaves them."""
    if not (pipeline.input.pattern and any(is_template(output.topic) for output in pipeline.outputs)):
        return {}
    names, branches = pipeline.topic_names, plan(pipeline, Services()).branches
    return {
        topic: WrittenTopic(fitting, [], is_orphan=True)
        for topic in sorted(runtime.retrier.retry(runtime.output_cluster.topic_names))
        if topic not in known
        and (fitting := [branch for branch in branches if names.may_name(branch.output.topic, topic)])
    }
