"""Decides which topics an input pattern takes, and fills `{name}` in the outputs' topic names."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from worker.operations.options import is_topic_name
from worker.sql.java.regex import compile_java

PLACEHOLDER = re.compile(r"\{([A-Za-z][A-Za-z0-9]*)\}")
WHOLE_NAME = "topic"
# The topic of a sample record that names none, if the input has a pattern.
ANY_TOPIC = "{topic}"
# Starts the names of the topics in a second cluster that the input's offsets are stored under.
OFFSET_TOPIC_PREFIX = "tailrace-offsets."
# The internal topics of Kafka, of Confluent's registry and tools, and of Tailrace.
_INTERNAL = re.compile(rf"__.*|_schemas|_confluent.*|{re.escape(OFFSET_TOPIC_PREFIX)}.*")


def computed_label(matches: str) -> str:
    """What stands for a computed topic wherever an output is named. No topic's name has a slash."""
    return f"/{matches}/"


def is_computed(output: str) -> bool:
    return output.startswith("/")


def is_template(output: str) -> bool:
    return "{" in output and not is_computed(output)


@dataclass(frozen=True)
class TopicNames:
    """The naming rules of one pipeline. `outputs` are as the file has them, with their placeholders."""

    listed: Collection[str]
    pattern: str | None
    outputs: Collection[str]
    # The pipeline's other topics in the input's cluster: dead letters, encryption keys and lookups.
    own: Collection[str] = ()
    writes_beside_input: bool = True  # False if the outputs are in another cluster.
    dead_letters: str | None = None

    def outputs_for(self, topic: str) -> dict[str, str]:
        """Maps each output to its topic for this input topic. Placeholders stay if the topic is no input."""
        groups = compile_java(self.pattern).named_groups(topic) if self.pattern else {}
        if groups is None or topic == ANY_TOPIC:
            return {output: output for output in self.outputs}
        return {output: _filled(output, {WHOLE_NAME: topic, **groups}) for output in self.outputs}

    def why_illegal(self, topic: str, outputs: Iterable[str]) -> str | None:
        """The problem, if one of these outputs would get a name that Kafka refuses."""
        for output in filter(is_template, outputs):
            if not is_topic_name(name := self.outputs_for(topic)[output]):
                return (
                    f"for topic {topic}, output {output} would be {name!r}, which cannot be a topic's name; "
                    "change that output's topic or input.pattern"
                )
        return None

    def why_not_computed(self, output: str, topic: str) -> str | None:
        """Why an output with a computed topic may not write this one. The reason never quotes the name."""
        if not is_topic_name(topic):
            return "cannot be a topic's name, which has up to 249 letters, digits, '.', '_' or '-'"
        if not compile_java(output[1:-1]).matches(topic):
            return f"does not match {output[1:-1]}"
        if _INTERNAL.fullmatch(topic):
            return "is an internal one, such as Kafka's own"
        if topic == self.dead_letters or topic in self.own:
            return "holds the pipeline's dead letters, keys, state, a list or a lookup's rows"
        if self.writes_beside_input and (self._matches(topic) if self.pattern else topic in self.listed):
            return "is also an input, so records would go in circles"
        return "belongs to another output" if self._is_named(topic) else None

    def computed_among(self, output: str, topics: Iterable[str]) -> list[str]:
        return sorted(topic for topic in topics if not self.why_not_computed(output, topic))

    def stated_as(self, topic: str, input_topic: str) -> list[str]:
        """The outputs that may write the records of an input topic to this one."""
        return [
            output
            for output, name in self.outputs_for(input_topic).items()
            if name == topic or (is_computed(output) and not self.why_not_computed(output, topic))
        ]

    def _is_named(self, topic: str) -> bool:
        """Whether an output that does not compute its topic has this one."""
        if self.pattern:
            templates = filter(is_template, self.outputs)
            return topic in self.outputs or any(self.may_name(template, topic) for template in templates)
        return any(topic in self.outputs_for(source).values() for source in self.listed)

    def is_input(self, topic: str) -> bool:
        if not self.pattern:
            return topic in self.listed
        return self._matches(topic) and not (
            _INTERNAL.fullmatch(topic) or topic in self.own or self._is_output(topic)
        )

    def inputs_among(self, topics: Iterable[str]) -> list[str]:
        inputs = set(filter(self.is_input, topics))
        if self.writes_beside_input:
            inputs -= {name for source in inputs for name in self.outputs_for(source).values()}
        return sorted(inputs)

    def may_name(self, output: str, topic: str) -> bool:
        """Whether the output could have been given this name, for an input that need not exist."""
        pieces = PLACEHOLDER.split(output)
        found = re.fullmatch("(.*)".join(map(re.escape, pieces[::2])), topic)
        is_taken = topic in self.own or (self.writes_beside_input and self.is_input(topic))
        if not found or is_taken or _INTERNAL.fullmatch(topic):
            return False
        source = dict(zip(pieces[1::2], found.groups(), strict=True)).get(WHOLE_NAME)
        return source is None or self._matches(source)

    def _matches(self, topic: str) -> bool:
        return compile_java(str(self.pattern)).matches(topic)

    def _is_output(self, topic: str) -> bool:
        """Whether a topic is an output. Only its name counts, so it stays one after its input is deleted."""
        return self.writes_beside_input and any(
            re.fullmatch(".*".join(map(re.escape, PLACEHOLDER.split(template)[::2])), topic)
            and self._matches(name)
            for template, name in self.outputs_for(topic).items()
        )


def _filled(template: str, values: Mapping[str, str]) -> str:
    return PLACEHOLDER.sub(lambda found: values[found[1]], template) if is_template(template) else template
