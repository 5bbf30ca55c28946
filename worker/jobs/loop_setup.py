"""Assembles the delivery loop from its source, engine and sink, and closes them in the right order."""

import gc
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace

from worker.config.spec import Pipeline
from worker.delivery.checkpoint import Checkpoint, Participant
from worker.delivery.dead_letters import DeadLetters
from worker.delivery.encryption_keys import open_keys
from worker.delivery.kept_partitions import KeptPartitions
from worker.delivery.limits import Limits
from worker.delivery.live_audit import LiveAudit
from worker.delivery.loop import Loop
from worker.delivery.output_message_keys import OutputKeys, output_keys_for
from worker.delivery.runtime import Runtime
from worker.delivery.sinks import AtLeastOnceSink, TransactionalSink, sink_for
from worker.delivery.source import GroupSource
from worker.delivery.state.closing import WindowCloser
from worker.delivery.state.participant import LiveState
from worker.delivery.state.restoring import StateTopic
from worker.delivery.transformer import Transformer
from worker.engine.batch import Batch, Outcome
from worker.engine.engine import Engine
from worker.engine.schema_checks import check_topic_schemas
from worker.jobs.computed_topics import LiveTopics
from worker.jobs.services import open_engine
from worker.kafka.offsets import Commits
from worker.planning.topic_directory import TopicDirectory

# More objects than a batch holds. They make no cycles, so the collector would visit them for nothing.
COLLECTOR_THRESHOLD = 200_000


@dataclass(frozen=True)
class Assembly:
    """A loop, with the parts of it that have to know the topics."""

    loop: Loop
    runtime: Runtime
    engine: Engine
    sink: TransactionalSink | AtLeastOnceSink
    output_keys: OutputKeys
    compacted: set[str]  # The compacted topics. The engine reads this same set, so it changes in place.

    def run(self, finished: Callable[[], bool]) -> None:
        self.loop.run(finished)

    def switch_to(self, inputs: Sequence[str], limits: Mapping[str, Limits]) -> None:
        """Prepares for another set of input topics. Call it between transactions."""
        self.sink.set_limits(limits)
        self.sink.open()
        self.prepare(inputs, limits)

    def prepare(self, inputs: Sequence[str], limits: Mapping[str, Limits]) -> None:
        for topic in inputs:
            self.runtime.metrics.consumed.labels(topic)
        for topic in limits:
            self.runtime.metrics.produced.labels(topic)
        self.compacted.clear()
        self.compacted.update(topic for topic in limits if limits[topic].compacted)
        self.engine.use_topics(inputs)
        self.output_keys.load(self.engine.selective_topics)
        self.runtime.retrier.wait_for(lambda: check_topic_schemas(self.engine, inputs))


@contextmanager
def open_loop(
    runtime: Runtime,
    pipeline: Pipeline,
    source: GroupSource,
    limits: Mapping[str, Limits],
    participants: Sequence[Participant] = (),
    inputs: Sequence[str] | None = None,
    filter: Callable[[Batch, Outcome], None] | None = None,
    topics: TopicDirectory | None = None,
    input_offsets: Commits | None = None,
) -> Iterator[Assembly]:
    """Yields a loop that is ready to run.

    If the source reads other topics than the records', `inputs` names those, and `input_offsets` says for
    which of their partitions, and up to where, the state is to be restored.
    """
    sink = sink_for(runtime, limits, source)
    metrics, limits = runtime.metrics, sink.limits
    compacted = {topic for topic in limits if limits[topic].compacted}

    # Opening comes first: it ends a predecessor's transaction, which holds back readers and offsets.
    sink.open()
    with (
        closing(source),
        closing(sink),
        open_keys(runtime, pipeline) as keys,
        open_engine(runtime, pipeline, compacted, keys=keys, topics=topics) as engine,
        closing(output_keys_for(runtime, pipeline.group)) as output_keys,
    ):
        if any(output.partition == "keep" for output in pipeline.outputs):
            participants = [KeptPartitions(runtime.output_cluster), *participants]
        audit, closer = LiveAudit(engine, metrics), None
        transformer = replace(transformer_for(runtime, engine, limits), filter=filter, live_audit=audit)
        if store := engine.use_new_store():
            topic = StateTopic(runtime, pipeline, limits[pipeline.state_topic].max_bytes)
            owned = source.owned if input_offsets is None else lambda: input_offsets
            state = LiveState(runtime, pipeline, store, topic, owned, moves_offsets=input_offsets is None)
            participants = [state, *participants]
            if input_offsets is None:
                closer, source.commits_unprompted = WindowCloser(state, transformer), True
        participants = [keys, output_keys, *participants]
        if isinstance(topics, LiveTopics):
            topics.serve(sink, on_change=lambda: output_keys.load(engine.selective_topics))
            participants = [topics, *participants]
        checkpoint = Checkpoint(source, sink, participants)
        loop = Loop(runtime, source, transformer, checkpoint, source.batching, closer)
        assembly = Assembly(loop, runtime, engine, sink, output_keys, compacted)
        assembly.prepare(source.topics if inputs is None else inputs, limits)
        metrics.never_matched.read = lambda: [
            ((step, rule), not matched) for step, rule, matched in engine.rules()
        ]
        gc.freeze()
        gc.set_threshold(COLLECTOR_THRESHOLD)
        yield assembly


def transformer_for(runtime: Runtime, engine: Engine, limits: Mapping[str, Limits]) -> Transformer:
    pipeline, letters = engine.plan.pipeline, None
    if wanted := pipeline.dead_letter:
        letters = DeadLetters(limits[wanted.topic], pipeline.group, include_record=wanted.include_record)
    return Transformer(engine, limits, letters, runtime.settings.max_record_bytes)
