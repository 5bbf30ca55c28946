"""Puts a loop together, and takes it apart in the right order."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

from worker.pipeline.engine import Engine
from worker.pipeline.spec import Pipeline
from worker.runtime.context import Context
from worker.runtime.dead_letters import DeadLetters
from worker.runtime.limits import Limits
from worker.runtime.loop import Loop
from worker.runtime.screening import Route
from worker.runtime.services import open_engine
from worker.runtime.sinks import open_sink
from worker.runtime.source import Source
from worker.runtime.topics import Topics


def route_for(context: Context, pipeline: Pipeline, engine: Engine, limits: Mapping[str, Limits]) -> Route:
    letters = None
    if wanted := pipeline.dead_letter:
        letters = DeadLetters(limits[wanted.topic], pipeline.group, include_record=wanted.include_record)
    return Route(engine, limits, letters, context.settings.max_record_bytes)


@contextmanager
def open_loop(context: Context, pipeline: Pipeline, topics: Topics, source: Source) -> Iterator[Loop]:
    """The sink opens first, to end a predecessor's transaction, which would hold back the group's offsets."""
    with (
        open_engine(context, pipeline, topics.compacted) as engine,
        closing(source),
        closing(open_sink(context, topics.limits, source.group)) as sink,
    ):
        source.join()
        context.metrics.never_matched.read = lambda: [
            ((step, rule), not matched) for step, rule, matched in engine.rules()
        ]
        for topic in pipeline.input.topics:
            context.metrics.consumed.labels(topic)
        for topic in topics.limits:
            context.metrics.produced.labels(topic)
        yield Loop(context, source, route_for(context, pipeline, engine, sink.limits), sink)
