"""Tracks which topics the outputs with a computed topic name may write to."""

from collections import defaultdict

from worker.records.errors import RecordError

MOST_TOPICS = 1_000  # For each output, so that bad data cannot fill a cluster with topics.


class InvalidTopicName(RecordError):
    """A record has computed a name that its output can never write."""

    def __init__(self, problem: str) -> None:
        super().__init__("INVALID_TOPIC", f"the computed topic {problem}")


class TopicDirectory:
    """Takes every topic to exist, as a command without a broker must. A subclass asks a cluster.

    An output is named by its `Output.topic`. The names that it is asked about are already known to be legal.
    """

    def __init__(self, most_topics: int | None = MOST_TOPICS) -> None:
        self._most_topics = most_topics
        # By output, the topics that need no more questions. The engine holds on to these very sets.
        self.usable: defaultdict[str, set[str]] = defaultdict(set)
        self.compacted: set[str] = set()  # The outputs whose topics are compacted.

    def admit(self, output: str, topic: str) -> None:
        """Makes a topic usable for a record. Raises RecordError if the record cannot go there."""
        self._require_room(len(self.usable[output]))
        self.usable[output].add(topic)

    def exists(self, output: str, topic: str) -> bool:
        """Whether a tombstone can go to the topic. Where there is no topic, there is nothing to erase."""
        return True

    def _require_room(self, count: int) -> None:
        if self._most_topics is not None and count >= self._most_topics:
            problem = f"the record names a new topic, and the output already has {self._most_topics:,}"
            raise RecordError("LIMIT_EXCEEDED", f"{problem}; compute fewer names, or delete unused topics")
