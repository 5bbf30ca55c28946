"""Computes and checks the topic name of each message, for an output whose topic is an expression."""

from typing import final

from worker.config.topic_names import TopicNames
from worker.engine.scope import MessageScope
from worker.operations.formula import Formula
from worker.planning.topic_directory import InvalidTopicName, TopicDirectory
from worker.records.types import STRING
from worker.records.values import Record, Typed, Value


@final
class TopicChooser:
    """Chooses one output's topics. It checks each name once, so a record costs little but its expression."""

    def __init__(self, output: str, formula: Formula, names: TopicNames, directory: TopicDirectory) -> None:
        self._output = output
        self._evaluation = formula.evaluation
        self._names = names
        self._directory = directory
        self._usable = directory.usable[output]

    def for_record(self, record: Record, scope: MessageScope) -> str:
        name = self._evaluation.of(record, scope)
        if type(name) is str and name in self._usable:
            return name
        topic = self._checked(name)
        if topic not in self._usable:
            self._directory.admit(self._output, topic)
        return topic

    def for_tombstone(self, record: Record, scope: MessageScope) -> str | None:
        """Returns the topic for a tombstone, or None if that topic does not exist."""
        name = self._evaluation.of(record, scope)
        if type(name) is str and name in self._usable:
            return name
        topic = self._checked(name)
        return topic if topic in self._usable or self._directory.exists(self._output, topic) else None

    def _checked(self, name: Value) -> str:
        if isinstance(name, Typed) and name.type is STRING:
            name = name.value
        if not isinstance(name, str):
            raise InvalidTopicName("is null" if name is None else "is not a string; cast it")
        topic = str(name)
        if topic not in self._usable and (refusal := self._names.why_not_computed(self._output, topic)):
            raise InvalidTopicName(refusal)
        return topic
