"""The topics of outputs with a computed topic, as a cluster has them."""

from collections.abc import Callable

from worker.config.spec import Pipeline
from worker.config.topic_names import is_computed
from worker.delivery.checkpoint import Participant
from worker.delivery.runtime import Runtime
from worker.delivery.sinks import KafkaSink
from worker.engine.batch import Outcome
from worker.jobs.new_topics import create_computed_topic
from worker.jobs.topics import Topics, input_topics, refuse_circles, topic_limits
from worker.kafka.errors import InDoubt
from worker.planning.topic_directory import MOST_TOPICS, InvalidTopicName, TopicDirectory
from worker.records.errors import RecordError, ServiceUnavailable

# How long one batch may spend on new topics, since a transaction may be open meanwhile.
NEW_TOPICS_SECONDS = 5


def _no_such_topic() -> RecordError:
    problem = "the computed topic does not exist; create it, or run with --create-topics"
    return RecordError("UNKNOWN_TOPIC", problem)


def _compacted_unawares() -> RecordError:
    return RecordError(
        "INVALID_TOPIC",
        "the computed topic is compacted, and the output had no such topic when the worker started, so "
        "nothing would be erased there; state `compacted` on the output",
    )


class ExistingTopics(TopicDirectory):
    """The topics that existed when a command started, and no others."""

    def __init__(self, topics: Topics, most_topics: int = MOST_TOPICS) -> None:
        super().__init__(most_topics)
        self.compacted = set(topics.compacted_computed)
        for name, written in topics.outputs.items():
            for output in filter(is_computed, written.stated_as):
                self.usable[output].add(name)

    def admit(self, output: str, topic: str) -> None:
        raise _no_such_topic()

    def exists(self, output: str, topic: str) -> bool:
        return False


class LiveTopics(ExistingTopics, Participant):
    """Finds, and with `create` makes, the topics that a running worker's records name."""

    def __init__(
        self,
        runtime: Runtime,
        pipeline: Pipeline,
        topics: Topics,
        *,
        create: bool,
        most_topics: int = MOST_TOPICS,
    ) -> None:
        super().__init__(topics, most_topics)
        self._runtime = runtime
        self._cluster = runtime.output_cluster
        self._pipeline = pipeline
        self._names = pipeline.topic_names
        self._creates = create
        self._stated_compaction = {output.topic: output.compacted for output in pipeline.outputs}
        # The cluster's topics. They are listed after a batch is read, so a topic from before it is seen.
        self._listed: set[str] | None = None
        self._compacted_unawares: set[tuple[str, str]] = set()
        self._deadline = 0.0
        self._has_changed = self._has_outgrown_sink = self._may_have_lost_topics = False

    def serve(self, sink: KafkaSink, on_change: Callable[[], None]) -> None:
        """Tells the sink of each new topic. `on_change` is called before the first message goes to one."""
        self._sink, self._on_change = sink, on_change

    def admit(self, output: str, topic: str) -> None:
        if not self.exists(output, topic):
            if not self._creates:
                raise _no_such_topic()
            self._create(output, topic)

    def exists(self, output: str, topic: str) -> bool:
        if topic not in self._all_topics():
            return False
        if (output, topic) in self._compacted_unawares:
            raise _compacted_unawares()
        self._keep_to_deadline()
        self._use(output, topic)
        return True

    def start_batch(self) -> None:
        self._listed, self._compacted_unawares = None, set()
        if self._may_have_lost_topics:
            for usable in self.usable.values():
                self._has_changed |= not usable <= self._all_topics()
                usable &= self._all_topics()
            self._may_have_lost_topics = False
            self._report_changes()

    def take_results(self, outcome: Outcome) -> None:
        self._report_changes()
        if self._has_outgrown_sink:
            self._has_outgrown_sink = False
            raise InDoubt("a new topic has another max.message.bytes, which takes a new producer")

    def aborted(self) -> None:
        """Writing to a deleted topic ends in an abort, after which the topic is missing like any other."""
        self._may_have_lost_topics = True

    def _create(self, output: str, topic: str) -> None:
        listed, usable = self._all_topics(), self.usable[output]
        self._require_room(len(usable))
        # Other workers make topics too.
        self._require_room(len(usable) + len(self._names.computed_among(output, listed - usable)))
        if topic.replace(".", "_") in {name.replace(".", "_") for name in listed}:
            raise InvalidTopicName("differs from another only in '.' and '_', which Kafka refuses")
        self._keep_to_deadline()
        inputs = input_topics(self._runtime, self._pipeline)
        create_computed_topic(self._runtime, inputs, topic, compacted=output in self.compacted)
        listed.add(topic)
        self._use(output, topic)

    def _report_changes(self) -> None:
        if self._has_changed:
            self._on_change()
            self._has_changed = False

    def _all_topics(self) -> set[str]:
        if self._listed is None:
            self._listed = set(self._cluster.topic_names())
            self._deadline = self._runtime.retrier.clock.monotonic() + NEW_TOPICS_SECONDS
        return self._listed

    def _keep_to_deadline(self) -> None:
        if self._runtime.retrier.clock.monotonic() > self._deadline:
            raise ServiceUnavailable("the batch names many new topics, which are still being prepared")

    def _use(self, output: str, topic: str) -> None:
        if not (found := self._cluster.topics([topic])):
            raise ServiceUnavailable("a new topic has not reached every broker yet")
        found[topic].require("Write")
        refuse_circles(self._runtime, self._pipeline, found)
        stated = self._stated_compaction[output]
        limits = topic_limits(self._cluster, topic, stated)
        if limits.compacted and stated is None and output not in self.compacted:
            self._compacted_unawares.add((output, topic))
            raise _compacted_unawares()
        sizes = self._sink.message_sizes
        self._sink.set_limits({topic: limits})
        self._has_outgrown_sink |= self._sink.message_sizes != sizes
        self.usable[output].add(topic)
        self._has_changed = True
