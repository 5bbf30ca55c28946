"""The model of an output in the pipeline file: its topic, format, key, headers and tombstones."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Discriminator,
    Field,
    PlainValidator,
    Tag,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

from worker.config.steps import Steps
from worker.config.topic_names import PLACEHOLDER, computed_label
from worker.formats.base import Counting
from worker.formats.catalog import FORMATS
from worker.formats.framing import KEY_SCHEMA_HEADER, VALUE_SCHEMA_HEADER
from worker.operations.formula import SQL_SCHEMA, OutputSql, checked_expression
from worker.operations.options import (
    Flag,
    Format,
    NamePieces,
    OnePath,
    Options,
    Quoted,
    Text,
    as_list,
    as_text,
    checked_regex,
    is_topic_name,
)
from worker.records.errors import SetupError
from worker.records.paths import FieldPath
from worker.schemas.registry import SchemaText

OTHERWISE = "otherwise"


class OutputExpression(Options):
    """Computes a part of the message."""

    expression: OutputSql = Field(description="evaluated after the output's steps")


class KeyExpression(OutputExpression):
    format: Literal["int", "long", "double"] | None = Field(
        None, description="writes a number in binary, as Kafka's Java serializers do, and not as text"
    )


def _header_name(stated_value: Any) -> str:
    if not (name := as_text(stated_value)) or not name.isprintable():
        raise ValueError("a header's name is printable text; write one")
    if name in (KEY_SCHEMA_HEADER, VALUE_SCHEMA_HEADER):
        raise ValueError(f"{name} tells readers how to decode the message, so it cannot be set; remove it")
    return name


def _header_expression(stated_value: Any, info: ValidationInfo) -> str:
    if isinstance(stated_value, Quoted) and re.fullmatch(
        r"[^\W\d][\w-]*|0[0-9]+|[0-9]+\.[0-9]*0", text := stated_value.strip()
    ):
        raise ValueError(
            f"YAML takes the quotes off, so {text} would not be a string; "
            f"for the text, write \"'{text}'\"; for an expression, write it without quotes"
        )
    return checked_expression(stated_value, info, has_input=True)


def _not_all(stated_value: Any) -> Any:
    if stated_value == "all":
        raise ValueError("to remove them all, write headers: drop; for one header of that name, write [all]")
    return stated_value


_AllOrNames = Annotated[
    Annotated[Literal["all"], Tag("word")] | Annotated[NamePieces, Tag("mapping")],
    Discriminator(lambda stated_value: "word" if stated_value == "all" else "mapping"),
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
_WORD_OR_MAPPING = Discriminator(
    lambda stated_value: "mapping" if isinstance(stated_value, dict | Options) else "word"
)
KeyRule = Annotated[_KeepOrDrop | Annotated[KeyExpression, Tag("mapping")], _WORD_OR_MAPPING]
TimestampRule = Annotated[
    Annotated[Literal["keep", "now"], Tag("word")] | Annotated[OutputExpression, Tag("mapping")],
    _WORD_OR_MAPPING,
]
HeaderRule = Annotated[_KeepOrDrop | Annotated[HeaderSelection, Tag("mapping")], _WORD_OR_MAPPING]


def _schema_file(stated_value: Any, info: ValidationInfo) -> SchemaText | None:
    """Reads a schema file in the nearest stated format that has schemas, since a format can be inherited."""
    name, top = as_text(stated_value), info.context.document if info.context else {}
    sections = [info.data, top, top.get("input"), *as_list(top.get("outputs"))]
    option = "key_format" if info.field_name == "key_schema_file" else "format"
    stated = [FORMATS.get(str(section.get(option))) for section in sections if isinstance(section, dict)]
    if not (format := next((candidate for candidate in stated if candidate and candidate.has_schema), None)):
        return None
    try:
        return format.read_schema_file(info.context.folder / name if info.context else Path(name))
    except SetupError as error:
        raise ValueError(str(error)) from None


SchemaFile = Annotated[SchemaText | None, PlainValidator(_schema_file), WithJsonSchema({"type": "string"})]
Framing = Literal["registry", "none"]


def _without_positions(path: FieldPath) -> FieldPath:
    if path.has_positions:
        raise ValueError(f"{path} is an array's element; copy it with a field_adder, and name the copy")
    return path


class Delivery(Options):
    """How messages are written: on an output, or once at the top for all."""

    format: Format | None = Field(
        None, description="the input's by default, unless that is `text` or `bytes`"
    )
    root: Annotated[OnePath, AfterValidator(_without_positions)] | None = Field(
        None, description="writes this field alone, in place of the record; `text` and `bytes` need it"
    )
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
        description="`keep`, `drop` or `{expression: …}`, with `format: int`, `long` or `double` for a "
        "binary number; it must be stated below any step or function that hides a value, since that value "
        "is too often the key as well",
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
    partition: Literal["key", "keep"] = Field(
        "key", description="`key` partitions by the key, and `keep` writes to the record's own partition"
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


def _when(stated_value: Any, info: ValidationInfo) -> str:
    return (
        OTHERWISE
        if str(stated_value).lower() == OTHERWISE
        else checked_expression(stated_value, info, condition=True)
    )


def _output_topic(stated_value: Any) -> str:
    if isinstance(stated_value, dict) and list(stated_value.values()) == [None]:
        raise ValueError(
            f"YAML reads the braces as a mapping; write '{{{next(iter(stated_value))}}}' in quotes"
        )
    if not is_topic_name(PLACEHOLDER.sub("x", text := as_text(stated_value))):
        allowed = "letters, digits, '.', '_' or '-'" + ", and {name} for a named group" * ("{" in text)
        raise ValueError(f"{text!r} cannot be a topic's name; use up to 249 {allowed}")
    return text


OutputTopic = Annotated[Text, BeforeValidator(_output_topic)]


class TopicExpression(OutputExpression):
    matches: Annotated[Text, AfterValidator(checked_regex)] = Field(
        description="a Java regular expression for the whole name of each of this output's topics"
    )


def _kind_of_topic(stated_value: Any) -> str:
    """YAML reads an unquoted `{name}` as a mapping without a value."""
    is_mapping = isinstance(stated_value, dict) and list(stated_value.values()) != [None]
    return "mapping" if is_mapping or isinstance(stated_value, Options) else "word"


class Output(Delivery):
    destination: Annotated[
        Annotated[OutputTopic, Tag("word")] | Annotated[TopicExpression, Tag("mapping")],
        Discriminator(_kind_of_topic),
    ] = Field(
        alias="topic",
        description="the topic to write, where `{topic}` is the input topic and `{name}` a group of the "
        "pattern; or `{expression: …, matches: REGEX}`, which computes a name for each record",
    )
    when: Annotated[str | None, PlainValidator(_when), SQL_SCHEMA] = Field(
        None, description="a condition, or `otherwise` for what no other `when` took"
    )
    steps: Steps = Field([], description="steps for this output alone")

    @property
    def topic(self) -> str:
        """The topic as it is stated, or `/REGEX/` if it is computed. It is also the output's name."""
        stated = self.destination
        return stated if isinstance(stated, str) else computed_label(stated.matches)
