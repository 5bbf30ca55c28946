"""Puts a loop together, and takes it apart in the right order."""

import gc
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager

from worker.config.spec import Pipeline
from worker.delivery.dead_letters import DeadLetters
from worker.delivery.interfaces import Sink
from worker.delivery.key_topics import open_keys
from worker.delivery.limits import Limits
from worker.delivery.loop import Loop
from worker.delivery.output_keys import follow_keys
from worker.delivery.runtime import Runtime
from worker.delivery.sinks import sink_for
from worker.delivery.source import GroupSource
from worker.delivery.transformer import Transformer
from worker.engine.engine import Engine
from worker.engine.schema_checks import check_schemas
from worker.jobs.services import open_engine

# More objects than a batch holds. They make no cycles, so the collector would visit them for nothing.
COLLECTOR_THRESHOLD = 200_000


@contextmanager
def open_loop(
    runtime: Runtime,
    pipeline: Pipeline,
    source: GroupSource,
    limits: Mapping[str, Limits],
    wrap_sink: Callable[[Sink], Sink] = lambda sink: sink,
) -> Iterator[Loop]:
    kafka_sink = sink_for(runtime, limits, source)
    metrics, limits, sink = runtime.metrics, kafka_sink.limits, wrap_sink(kafka_sink)
    compacted = frozenset(topic for topic in limits if limits[topic].compacted)
    for topic in pipeline.input.topics:
        metrics.consumed.labels(topic)
    for topic in limits:
        metrics.produced.labels(topic)

    # First of all: it ends a predecessor's transaction, which holds back readers and the group's offsets.
    sink.open()
    with (
        closing(source),
        closing(sink),
        open_keys(runtime, pipeline) as keys,
        open_engine(runtime, pipeline, compacted, keys=keys) as engine,
        follow_keys(runtime, pipeline.group, engine.plan.selective_topics) as output_keys,
    ):
        runtime.waiter.wait_for(lambda: check_schemas(pipeline, engine.codecs))
        metrics.never_matched.read = lambda: [
            ((step, rule), not matched) for step, rule, matched in engine.rules()
        ]
        sink = keys.around(sink, is_transactional=runtime.settings.guarantee == "exactly-once")
        gc.freeze()
        gc.set_threshold(COLLECTOR_THRESHOLD)
        yield Loop(
            runtime, source, transformer_for(runtime, engine, limits), sink, source.batching, output_keys
        )


def transformer_for(runtime: Runtime, engine: Engine, limits: Mapping[str, Limits]) -> Transformer:
    pipeline, letters = engine.plan.pipeline, None
    if wanted := pipeline.dead_letter:
        letters = DeadLetters(limits[wanted.topic], pipeline.group, include_record=wanted.include_record)
    return Transformer(engine, limits, letters, runtime.settings.max_record_bytes)
