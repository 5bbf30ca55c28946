"""The pipeline file, as checked values."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    PlainValidator,
    PrivateAttr,
    Tag,
    ValidationInfo,
    WithJsonSchema,
    create_model,
    model_validator,
)

from worker.config.start import checked_start
from worker.config.topic_names import ANY_TOPIC, PLACEHOLDER, TopicNames
from worker.encryption.keys import KeyUse
from worker.formats.base import Counting
from worker.formats.catalog import FORMATS, KEY_FORMATS
from worker.formats.framing import KEY_SCHEMA_HEADER, VALUE_SCHEMA_HEADER
from worker.operations.declaration import Processor
from worker.operations.formula import SQL_SCHEMA, Sql, checked_expression
from worker.operations.options import (
    Count,
    Flag,
    Format,
    KeyFormat,
    NamePieces,
    Options,
    Quoted,
    Text,
    Topic,
    Topics,
    as_list,
    as_text,
    checked_regex,
    is_topic_name,
)
from worker.operations.path_syntax import record_path
from worker.processors.catalog import PROCESSORS
from worker.records.errors import SetupError
from worker.records.names import EVERY_FIELD
from worker.records.paths import FieldPath
from worker.schemas.registry import SchemaText
from worker.sql.calendar.zones import zone_named
from worker.sql.errors import ExpressionError

OTHERWISE = "otherwise"
MAX_STEPS = 1000


class _Step(Options):
    name: Text | None = Field(None, description="what errors, metrics and `explain` call the step")
    description: Text | None = Field(None, description="a note for readers")

    @model_validator(mode="after")
    def _has_one_processor(self) -> Self:
        given = [name for name in PROCESSORS if name in self.model_fields_set]
        if not given:
            raise ValueError(f"the step has no processor; add one of {', '.join(PROCESSORS)}")
        if len(given) > 1:
            raise ValueError(f"one step has {' and '.join(given)}; start a new step with '- ' for each")
        return self

    @property
    def processor(self) -> Processor:
        return next(processor for name, processor in PROCESSORS.items() if name in self.model_fields_set)

    @property
    def options(self) -> Any:
        return getattr(self, self.processor.name)


if TYPE_CHECKING:
    Step = _Step
else:
    Step = create_model(
        "Step",
        __base__=_Step,
        **{name: (each.options, Field(None, description=each.summary)) for name, each in PROCESSORS.items()},
    )

# `steps:` with every step commented out is null to YAML.
Steps = Annotated[list[Step], Field(max_length=MAX_STEPS), BeforeValidator(lambda given: given or [])]


class OutputExpression(Options):
    """Computes a part of the message."""

    expression: Sql = Field(description="evaluated after the output's steps")


def _header_name(given: Any) -> str:
    if not (name := as_text(given)) or not name.isprintable():
        raise ValueError("a header's name is printable text; write one")
    if name in (KEY_SCHEMA_HEADER, VALUE_SCHEMA_HEADER):
        raise ValueError(f"{name} tells readers how to decode the message, so it cannot be set; remove it")
    return name


def _header_expression(given: Any, info: ValidationInfo) -> str:
    if isinstance(given, Quoted) and re.fullmatch(
        r"[^\W\d][\w-]*|0[0-9]+|[0-9]+\.[0-9]*0", text := given.strip()
    ):
        raise ValueError(
            f"YAML takes the quotes off, so {text} would not be a string; "
            f"for the text, write \"'{text}'\"; for an expression, write it without quotes"
        )
    return checked_expression(given, info)


def _not_all(given: Any) -> Any:
    if given == "all":
        raise ValueError("to remove them all, write headers: drop; for one header of that name, write [all]")
    return given


_AllOrNames = Annotated[
    Annotated[Literal["all"], Tag("word")] | Annotated[NamePieces, Tag("mapping")],
    Discriminator(lambda given: "word" if given == "all" else "mapping"),
]


class HeaderSelection(Options):
    keep: _AllOrNames = Field([], description="the only headers that stay, or `all`")
    remove: Annotated[NamePieces, BeforeValidator(_not_all)] = Field([], description="the headers that go")
    set: dict[
        Annotated[str, BeforeValidator(_header_name)],
        Annotated[str, PlainValidator(_header_expression), SQL_SCHEMA],
    ] = Field(
        {},
        min_length=1,
        description="an expression for each header to set, evaluated after the output's steps; null leaves "
        "the header out, and without `keep` or `remove` no other header stays",
    )

    @model_validator(mode="after")
    def _has_one_side(self) -> Self:
        if self.model_fields_set != {"set"}:
            self.exactly_one_of("keep", "remove")
        return self

    @property
    def listed(self) -> list[str]:
        """The names under `keep` or `remove`."""
        return [] if self.keep == "all" else self.keep + self.remove

    @property
    def keeps_unlisted(self) -> bool:
        """Whether a header stays unless it is listed. If not, it stays only if it is."""
        return self.keep == "all" or bool(self.remove)


_KeepOrDrop = Annotated[Literal["keep", "drop"], Tag("word")]
_WORD_OR_MAPPING = Discriminator(lambda given: "mapping" if isinstance(given, dict | Options) else "word")
KeyRule = Annotated[_KeepOrDrop | Annotated[OutputExpression, Tag("mapping")], _WORD_OR_MAPPING]
TimestampRule = Annotated[
    Annotated[Literal["keep", "now"], Tag("word")] | Annotated[OutputExpression, Tag("mapping")],
    _WORD_OR_MAPPING,
]
HeaderRule = Annotated[_KeepOrDrop | Annotated[HeaderSelection, Tag("mapping")], _WORD_OR_MAPPING]


def _schema_file(given: Any, info: ValidationInfo) -> SchemaText | None:
    """The file is in the nearest stated format that has schemas, since a format can be inherited."""
    name, top = as_text(given), info.context.document if info.context else {}
    sections = [info.data, top, top.get("input"), *as_list(top.get("outputs"))]
    option = "key_format" if info.field_name == "key_schema_file" else "format"
    stated = [FORMATS.get(str(section.get(option))) for section in sections if isinstance(section, dict)]
    if not (format := next((each for each in stated if each and each.has_schema), None)):
        return None
    try:
        return format.read_schema_file(info.context.folder / name if info.context else Path(name))
    except SetupError as error:
        raise ValueError(str(error)) from None


SchemaFile = Annotated[SchemaText | None, PlainValidator(_schema_file), WithJsonSchema({"type": "string"})]
Framing = Literal["registry", "none"]


class Delivery(Options):
    """How messages are written: on an output, or once at the top for all."""

    format: Format | None = Field(None, description="the input's by default")
    schema_file: SchemaFile = Field(
        None, alias="schema", description="a schema's file: needed if the input has no schema, else derived"
    )
    message: Text | None = Field(None, description="which message of a `.proto` file is written")
    message_indexes: Counting | None = Field(
        None, description="how consumers count nested Protobuf messages, where `java` and `python` differ"
    )
    framing: Framing = Field(
        "registry", description="`none` writes no schema id and needs no registry, but needs `schema`"
    )
    subject_strategy: Literal["topic", "record", "topic_record"] = Field(
        "topic", description="how subjects are named: `TOPIC-value`, `RECORD` or `TOPIC-RECORD`"
    )
    key: KeyRule = Field(
        "keep",
        description="`keep`, `drop` or `{expression: …}`; it must be stated below any step or function that "
        "hides a value, since that value is too often the key as well",
    )
    headers: HeaderRule = Field(
        "keep",
        description="`keep`, `drop`, `{keep: all}`, `{keep: [names]}` or `{remove: [names]}`, and "
        "`{set: {name: expression}}` alone or beside those; it must be stated wherever `key` must",
    )
    timestamp: TimestampRule = Field(
        "keep",
        description="`keep`, `now` or `{expression: …}`, which gives a timestamp, a date or milliseconds; it "
        "must be stated where outputs differ in `hash_scope`, since equal timestamps join their records",
    )
    unmatched: Literal["erase", "ignore"] | None = Field(
        None,
        description="what becomes of a key's earlier version when its record stops passing: `erase` takes it "
        "out, and `ignore` leaves it; it must be stated on a compacted output below a condition on the value",
    )
    compacted: Flag | None = Field(
        None, description="whether the topic is compacted; unset, the broker is asked"
    )
    tombstones: Literal["all", "deletes", "none"] | None = Field(
        None,
        description="`all` (the input's and, where compacted, those of `delete_record`), `deletes` (only the "
        "latter) or `none`; by default `all`, but `none` where not compacted and below a condition",
    )
    hash_scope: Text | None = Field(
        None, description="keyed hashes use a secret derived from this, so that two partners cannot join data"
    )


def _when(given: Any, info: ValidationInfo) -> str:
    return OTHERWISE if str(given).lower() == OTHERWISE else checked_expression(given, info, condition=True)


def _output_topic(given: Any) -> str:
    if isinstance(given, dict) and list(given.values()) == [None]:
        raise ValueError(f"YAML reads the braces as a mapping; write '{{{next(iter(given))}}}' in quotes")
    if not is_topic_name(PLACEHOLDER.sub("x", text := as_text(given))):
        allowed = "letters, digits, '.', '_' or '-'" + ", and {name} for a named group" * ("{" in text)
        raise ValueError(f"{text!r} cannot be a topic's name; use up to 249 {allowed}")
    return text


OutputTopic = Annotated[Text, BeforeValidator(_output_topic)]


class Output(Delivery):
    topic: OutputTopic = Field(
        description="the topic to write; `{topic}` is the input topic, and `{name}` a group of the pattern"
    )
    when: Annotated[str | None, PlainValidator(_when), SQL_SCHEMA] = Field(
        None, description="a condition, or `otherwise` for what no other `when` took"
    )
    steps: Steps = Field([], description="steps for this output alone")


def _root(given: Any) -> str:
    name, *rest = record_path(as_text(given)).parts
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
        None, description="reads any value, such as an array, as a record with one field of this name"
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
        """Where a sample comes from, unless it says."""
        return self.topics[0] if self.topics else ANY_TOPIC


class DeadLetter(Options):
    topic: Topic = Field(description="the topic that failed records are reported to")
    include_record: Flag = Field(False, description="adds the original key, value and headers in base64")


# Unlike a step's path, it may name `_kafka.key` or a header.
_Reviewed = Annotated[
    FieldPath,
    PlainValidator(lambda given: FieldPath.parse(as_text(given))),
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
        return "max_records" not in self.model_fields_set  # Stated, it bounds a transaction.


def _known_zone(name: str) -> str:
    try:
        zone_named(name)
    except ExpressionError:
        raise ValueError(f"{name!r} is not a time zone; use a name like Europe/Paris, or +01:00") from None
    return name


class Needs(NamedTuple):
    """What a pipeline's steps need of the place where it runs."""

    secret: bool = False
    formats: frozenset[str] = frozenset()  # Of the topics that they read.
    topics: frozenset[str] = frozenset()  # Those that they read or write. A pattern never takes them.
    keys: frozenset[KeyUse] = frozenset()


class Pipeline(Delivery):
    """What to read, what to do to each record, and where to write."""

    name: Text = Field(description="the pipeline's name, which is also its consumer group")
    description: Text | None = Field(None, description="a note for readers")
    input: Input = Field(description="what to read, as in `input: {topic: sensors.raw}`")
    steps: Steps = Field([], description="the steps that all outputs share")
    outputs: list[Output] = Field(min_length=1, description="where to write, as in `outputs: [{topic: out}]`")
    dead_letter: DeadLetter | None = Field(None, description="without it, a failed record stops the worker")
    audit: AuditOptions | None = Field(None, description="for the audit of `preview`; it changes no record")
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

    def with_defaults(self, file: Path, environment: Mapping[str, str], second_cluster: bool = False) -> Self:
        """With what is stated at the top handed down to each output."""
        stated = {
            name: getattr(self, name) for name in Delivery.model_fields if name in self.model_fields_set
        }
        inherited = {"format": self.input.format, **stated}
        outputs = [
            output.model_copy(update={k: v for k, v in inherited.items() if k not in output.model_fields_set})
            for output in self.outputs
        ]
        pipeline = self.model_copy(update={"outputs": outputs})
        pipeline._file, pipeline._environment = file, dict(environment)
        pipeline._has_second_cluster = second_cluster
        return pipeline

    def with_needs(self, needs: Needs) -> Self:
        pipeline = self.model_copy()
        pipeline._needs = needs
        return pipeline

    def for_purge(self) -> Self:
        """A copy that writes nothing, and whose outputs only seem compacted."""
        pipeline = self.model_copy()
        pipeline._is_for_purge = True
        return pipeline

    @property
    def is_for_purge(self) -> bool:
        return self._is_for_purge

    @property
    def file(self) -> Path:
        return self._file

    @property
    def environment(self) -> Mapping[str, str]:
        """What fills `${VAR}` in its expressions."""
        return self._environment

    @property
    def needs_secret(self) -> bool:
        return self._needs.secret

    @property
    def key_uses(self) -> frozenset[KeyUse]:
        return self._needs.keys

    @property
    def needs_registry(self) -> bool:
        formats = [str(each.format) for each in self.outputs if each.framing != "none"]
        formats += [self.input.format, self.input.key_format] if self.input.framing != "none" else []
        return any(KEY_FORMATS[name].uses_registry for name in (*formats, *self._needs.formats))

    @property
    def topic_names(self) -> TopicNames:
        is_beside = not self._has_second_cluster
        own = {*self._needs.topics, *([self.dead_letter.topic] if self.dead_letter and is_beside else [])}
        outputs = dict.fromkeys(each.topic for each in self.outputs)
        return TopicNames(self.input.topics, self.input.pattern, outputs, own, is_beside)

    @property
    def group(self) -> str:
        return self.input.group or self.name
