"""The model of the whole pipeline file: its input, dead letters, batching and top-level options."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    PrivateAttr,
    WithJsonSchema,
)

from worker.config.outputs import Delivery, Framing, Output, SchemaFile
from worker.config.policy import PipelinePolicy
from worker.config.start import checked_start
from worker.config.steps import Steps
from worker.config.topic_names import ANY_TOPIC, TopicNames, is_computed
from worker.encryption.keys import KeyUse
from worker.formats.base import Counting
from worker.formats.catalog import FORMATS, KEY_FORMATS
from worker.operations.declaration import Subject
from worker.operations.options import (
    Count,
    Flag,
    Format,
    KeyFormat,
    Options,
    Text,
    Topic,
    Topics,
    as_list,
    as_text,
    checked_regex,
)
from worker.operations.path_syntax import record_path
from worker.records.names import EVERY_FIELD
from worker.records.paths import FieldPath
from worker.sql.calendar.zones import zone_named
from worker.sql.errors import ExpressionError


def _root(stated: Any) -> str:
    name, *rest = record_path(as_text(stated)).parts
    if rest or name == EVERY_FIELD:
        raise ValueError("this is the name to give the whole value, not a path into it; write one word")
    return str(name)


class Input(Options):
    topics: Topics = Field([], alias="topic", description="the topic to read, or a list of them")
    pattern: Annotated[Text, AfterValidator(checked_regex)] | None = Field(
        None, description="in place of `topic`: a Java regular expression for the whole name of each topic"
    )
    format: Format = Field("json", description="how values are encoded")
    root: Annotated[str | None, PlainValidator(_root), WithJsonSchema({"type": "string"})] = Field(
        None,
        description="reads any value, such as an array, as a record with one field of this name; "
        "`value` by default for `text` and `bytes`",
    )
    key_format: KeyFormat = Field(
        "text", description="how keys are encoded; a key is decoded only if something reads it"
    )
    subject: Text | None = Field(
        None,
        description="the subject whose latest schema is checked at the start; `TOPIC-value` if unset",
    )
    schema_file: SchemaFile = Field(
        None, alias="schema", description="the values' schema, for commands that run without a registry"
    )
    key_schema_file: SchemaFile = Field(None, alias="key_schema", description="the same for keys")
    message: Text | None = Field(
        None, description="which message of a `.proto` file the values are, where no frame says so"
    )
    key_message: Text | None = Field(None, description="the same for keys")
    message_indexes: Counting | None = Field(
        None, description="how producers count nested Protobuf messages, where `java` and `python` differ"
    )
    framing: Framing = Field(
        "registry", description="`none` if values and keys have no schema id, and follow the schema files"
    )
    group: Text | None = Field(None, description="the consumer group; the pipeline's name by default")
    start: Annotated[Text, AfterValidator(checked_start)] = Field(
        "earliest", description="where a new group starts: `earliest`, `latest` or an ISO time"
    )

    @property
    def title(self) -> str:
        return f"the topics that match {self.pattern}" if self.pattern else ", ".join(self.topics)

    @property
    def first_topic(self) -> str:
        """The topic that a sample record comes from, unless the sample names one."""
        return self.topics[0] if self.topics else ANY_TOPIC


class DeadLetter(Options):
    topic: Topic = Field(description="the topic that failed records are reported to")
    include_record: Flag = Field(False, description="adds the original key, value and headers in base64")


# A path that the audit's options name. Unlike a step's path, it may be `_kafka.key` or a header.
_Reviewed = Annotated[
    FieldPath,
    PlainValidator(lambda stated: FieldPath.parse(as_text(stated))),
    WithJsonSchema({"type": "string"}),
]


_ReviewedPaths = Annotated[list[_Reviewed], BeforeValidator(as_list, Text | list[Text])]


class AuditOptions(Options):
    allow: _ReviewedPaths = Field(
        [], description="the fields whose findings were reviewed; also `_kafka.key` and `_kafka.headers.NAME`"
    )
    optional: _ReviewedPaths = Field(
        [],
        description="the fields that a sample may lack: their rules need not match anything",
    )


class Batching(Options):
    max_records: Count = Field(30_000, ge=1, le=1_000_000, description="the most records in a batch")
    max_wait_ms: Count = Field(50, ge=1, le=5_000, description="how long a batch waits to fill")
    max_bytes: Count = Field(16 << 20, ge=1, le=1 << 30, description="the input bytes at which a batch ends")

    @property
    def shares_commits(self) -> bool:
        return "max_records" not in self.model_fields_set  # A stated size bounds a transaction.


class StateOptions(Options):
    topic: Topic | None = Field(
        None, description="the compacted topic that holds it; `GROUP.state` by default"
    )
    partitioned: Flag | None = Field(
        None, description="false has one worker take all partitions, even if every `by` has `_kafka.key`"
    )
    max_mib: Count = Field(1024, ge=1, description="the MiB of entries at which a worker stops")


class StateNeeds(NamedTuple):
    """What a pipeline's state needs of the place where it runs."""

    is_partitioned: bool
    is_secret: bool  # The pipeline hides something, so the state needs the hash secret and is encrypted.
    has_small_groups: bool  # It holds what `at_least` withholds, and is encrypted if there is a secret.


def _known_zone(name: str) -> str:
    try:
        zone_named(name)
    except ExpressionError:
        raise ValueError(f"{name!r} is not a time zone; use a name like Europe/Paris, or +01:00") from None
    return name


class Needs(NamedTuple):
    """What a pipeline's steps need of the place where it runs."""

    secret: bool = False
    formats: frozenset[str] = frozenset()  # The formats of the topics that the steps read.
    topics: frozenset[str] = frozenset()  # The topics that the steps read or write. No pattern takes them.
    keys: frozenset[KeyUse] = frozenset()
    state: StateNeeds | None = None


class Pipeline(Delivery):
    """What to read, what to do to each record, and where to write."""

    name: Text = Field(description="the pipeline's name, which is also its consumer group")
    description: Text | None = Field(None, description="a note for readers")
    input: Input = Field(description="what to read, as in `input: {topic: sensors.raw}`")
    steps: Steps = Field([], description="the steps that all outputs share")
    outputs: list[Output] = Field(min_length=1, description="where to write, as in `outputs: [{topic: out}]`")
    dead_letter: DeadLetter | None = Field(None, description="without it, a failed record stops the worker")
    state: StateOptions = Field(
        StateOptions.model_construct(), description="for what `dedupe`, `previous` and `aggregate` remember"
    )
    audit: AuditOptions | None = Field(
        None, description="for the audit, and for tagged fields; it changes no record"
    )
    batch: Batching = Field(Batching.model_construct(), description="the size of micro-batches")
    cache: Flag = Field(True, description="whether the shared steps run once, or again for each output")
    pushdown: Flag = Field(True, description="whether conditions run early and unneeded values are skipped")
    case_sensitive: Flag = Field(False, description="whether letter case tells field names apart")
    timezone: Annotated[Text, AfterValidator(_known_zone)] = Field("UTC", description="for expressions")

    _file: Path = PrivateAttr()
    _environment: Mapping[str, str] = PrivateAttr({})
    _has_second_cluster: bool = PrivateAttr(False)
    _needs: Needs = PrivateAttr(Needs())
    _is_for_purge: bool = PrivateAttr(False)
    _policy: PipelinePolicy = PrivateAttr(PipelinePolicy())
    _subject: Subject | None = PrivateAttr(None)

    def with_defaults(self, file: Path, environment: Mapping[str, str], second_cluster: bool = False) -> Self:
        """Returns a copy in which each output inherits what is stated at the top of the file."""
        stated = {
            name: getattr(self, name) for name in Delivery.model_fields if name in self.model_fields_set
        }
        inherited = {"format": self.input.format, **stated}
        outputs = [
            output.model_copy(update={k: v for k, v in inherited.items() if k not in output.model_fields_set})
            for output in self.outputs
        ]
        source = self.input
        if source.root is None and FORMATS[source.format].is_plain:
            source = source.model_copy(update={"root": "value"})
        pipeline = self.model_copy(update={"input": source, "outputs": outputs})
        pipeline._file, pipeline._environment = file, dict(environment)
        pipeline._has_second_cluster = second_cluster
        return pipeline

    def with_needs(self, needs: Needs) -> Self:
        pipeline = self.model_copy()
        pipeline._needs = needs
        return pipeline

    def with_policy(self, policy: PipelinePolicy) -> Self:
        pipeline = self.model_copy()
        pipeline._policy = policy
        return pipeline

    @property
    def policy(self) -> PipelinePolicy:
        return self._policy

    def for_purge(self) -> Self:
        """Returns a copy for `purge`, which writes nothing, and whose outputs only seem compacted."""
        pipeline = self.model_copy()
        pipeline._is_for_purge = True
        return pipeline

    def for_subject(self, subject: Subject) -> Self:
        """A copy whose delete rules match this subject alone."""
        pipeline = self.model_copy()
        pipeline._subject = subject
        return pipeline

    @property
    def subject(self) -> Subject | None:
        return self._subject

    @property
    def is_for_purge(self) -> bool:
        return self._is_for_purge

    @property
    def file(self) -> Path:
        return self._file

    @property
    def environment(self) -> Mapping[str, str]:
        """The variables that fill `${VAR}` in the pipeline's expressions."""
        return self._environment

    @property
    def needs_secret(self) -> bool:
        return self._needs.secret

    @property
    def key_uses(self) -> frozenset[KeyUse]:
        return self._needs.keys

    @property
    def state_needs(self) -> StateNeeds | None:
        """None if no step has state."""
        return self._needs.state

    @property
    def state_topic(self) -> str:
        return self.state.topic or f"{self.group}.state"

    @property
    def needs_registry(self) -> bool:
        formats = [str(output.format) for output in self.outputs if output.framing != "none"]
        formats += [self.input.format, self.input.key_format] if self.input.framing != "none" else []
        return any(KEY_FORMATS[name].uses_registry for name in (*formats, *self._needs.formats))

    @property
    def computes_topics(self) -> bool:
        return any(is_computed(output.topic) for output in self.outputs)

    @property
    def topic_names(self) -> TopicNames:
        is_beside = not self._has_second_cluster
        other_topics = {
            *self._needs.topics,
            *([self.dead_letter.topic] if self.dead_letter and is_beside else []),
        }
        outputs = dict.fromkeys(output.topic for output in self.outputs)
        letters = self.dead_letter.topic if self.dead_letter else None
        return TopicNames(self.input.topics, self.input.pattern, outputs, other_topics, is_beside, letters)

    @property
    def group(self) -> str:
        return self.input.group or self.name
