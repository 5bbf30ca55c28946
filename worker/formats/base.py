"""The interface that every format implements, for the keys and values of inputs, outputs and lookups."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from worker.extras import missing_extra
from worker.records.errors import RecordError, SetupError
from worker.records.projection import ProjectingReader, Projection
from worker.records.values import Value
from worker.schemas.model import Schema
from worker.schemas.registry import ReadOnlyRegistry, Registry, SchemaText

Headers: TypeAlias = Sequence[tuple[str, bytes | None]] | None
Part: TypeAlias = Literal["key", "value"]
Counting: TypeAlias = Literal["java", "python"]  # Which of Confluent's clients numbers a schema's messages.


@dataclass(frozen=True)
class FormatOptions:
    """What a reader or writer is told about the keys or the values of a topic."""

    part: Part
    topics: tuple[str, ...]  # A writer has exactly one topic.
    registry: Registry = field(default_factory=ReadOnlyRegistry)
    subject: str | None = None  # The subject to read from, in place of TOPIC-value.
    subject_strategy: str = "topic"  # How a writer names its subject.
    schema_file: SchemaText | None = None
    message: str | None = None  # Which type is meant, where a schema defines several.
    counting: Counting | None = None
    framed: bool = True  # If not, messages carry no schema id, and all follow `schema_file`.
    is_field: bool = False  # Whether the value becomes a record's only field, and so may have any type.
    unpacks: bool = False  # Whether a reader opens messages that are packed in others, as in Protobuf's Any.
    timezone: str = "UTC"
    projected: bool = False  # Whether a writer's records may hold fields that the reader has left unbuilt.

    @property
    def subjects(self) -> list[str]:
        """The subjects that hold the schemas of the messages to be read."""
        return [self.subject] if self.subject else [f"{topic}-{self.part}" for topic in self.topics]


class Registration(NamedTuple):
    """A schema that an output needs in the registry, and its subject."""

    subject: str
    schema: SchemaText


@dataclass(frozen=True)
class Writer:
    """Encodes values of one schema as bytes. `write` raises RecordError for a value that does not fit."""

    write: Callable[[Value], bytes]
    registration: Registration | None = None  # What the first write registers.
    embedded: SchemaText | None = None  # The schema that each message carries, where there is no registry.


class Reader(ABC):
    """Decodes bytes into values. Bad bytes raise RecordError, whose text never quotes them."""

    @abstractmethod
    def read(self, data: bytes, headers: Headers) -> tuple[Value, Schema | None]:
        """Returns the value, and the schema that it was written with. One schema is always one object."""

    @abstractmethod
    def sample(self, json: bytes) -> bytes:
        """The message that a producer would send for this JSON value, for `preview` and `test`."""

    def schema_of(self, data: bytes, headers: Headers) -> Schema | None:
        """Returns the message's schema, as `read` does. Override this where decoding is not needed."""
        return self.read(data, headers)[1]

    def projecting(
        self, projection: Projection, copies: bool, root: str | None = None
    ) -> ProjectingReader | None:
        """Returns a quicker reader that builds only what the projection asks for, if the format has one.

        Only with `copies` may it leave fields unbuilt, for the writer of this format or of one in its
        `copies_to`. With `root`, a message's value becomes the field of that name.
        """
        return None

    def latest_schemas(self) -> list[Schema]:
        """Returns the schemas that new messages should follow, as far as is known before any is read."""
        return []


class Format(ABC):
    """A way to encode messages. Each is one package, and is listed in `catalog.py`."""

    name: str  # As pipeline files spell it.
    title: str  # As error messages spell it.
    code: str  # In error codes: INVALID_<code>, and <code>_TYPE, <code>_NAME and <code>_MISMATCH.
    is_plain = False  # Whether a message is one value without fields, such as a line of text.
    has_schema = False
    schema_is_optional = False  # Whether a message may lack a schema even so.
    uses_registry = False
    doubles_may_be_integers = False  # Whether one type holds both, as `number` does in JSON Schema.
    has_open_records = False  # Whether a record may have fields that its schema does not name.
    has_messages = False  # Whether a schema defines several types, of which `message` picks one.
    copies_to: tuple[str, ...] = ()  # The other formats that can write what this one leaves unbuilt.
    # A module that the format needs, and the pip extra that installs it.
    extra: tuple[str, str] | None = None

    @abstractmethod
    def reader(self, options: FormatOptions) -> Reader: ...

    @abstractmethod
    def writer(self, options: FormatOptions, schema: Schema | None, source: Schema | None) -> Writer:
        """Returns a writer.

        A format that has schemas gets `options.schema_file` or a derived `schema`.

        `source` is the input's schema, if the input has this format too. It shows which fields were
        removed or changed. Raises RecordError if the format cannot express the schema.
        """

    def read_schema_file(self, file: Path) -> SchemaText:
        """Reads a schema from a file. Raises SetupError unless the file holds a valid schema."""
        raise SetupError(f"{self.title} takes no schema file; remove it, or state the format")

    def check_message(self, schema: SchemaText, message: str) -> None:  # noqa: B027
        """Raises RecordError if the schema lacks this message."""

    def likely_messages(self, schema: SchemaText) -> list[str]:
        """Returns the names of the message types that a topic may hold, if the format `has_messages`."""
        return []

    def require_extra(self) -> None:
        if self.extra and (advice := missing_extra(*self.extra)):
            raise SetupError(f"{self.title} {advice}")

    def invalid(self, problem: str) -> RecordError:
        return RecordError(f"INVALID_{self.code}", problem)

    def not_a_record(self) -> RecordError:
        return self.invalid(
            f"the value is {self.title}, but not {'a record' if self.has_schema else 'an object'}"
        )
