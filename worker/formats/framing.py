"""The base of the schema registry's formats, whose messages name their schema in a prefix or a header."""

from abc import abstractmethod
from collections.abc import Callable
from functools import cache, cached_property, lru_cache, partial
from pathlib import Path
from typing import TypeAlias
from uuid import UUID

from worker.formats.base import Format, FormatOptions, Headers, Reader, Registration, Writer
from worker.formats.json import decode_value
from worker.records.errors import RecordError, SetupError
from worker.records.projection import ProjectingReader, Projection
from worker.records.values import Value
from worker.schemas.files import read_schema_text
from worker.schemas.model import Record, Schema
from worker.schemas.registry import Registry, SchemaId, SchemaText
from worker.schemas.tags import tag_fields

KEY_SCHEMA_HEADER = "__key_schema_id"
VALUE_SCHEMA_HEADER = "__value_schema_id"
MOST_SCHEMAS = 1_000
_ID_END, _GUID_END = 5, 17

# Takes a message and the position where its body starts, and returns the value.
Decode: TypeAlias = Callable[[bytes, int], Value]
# Like Decode, but also returns the operations that are pending.
DecodeProjected: TypeAlias = Callable[[bytes, int], tuple[Value, int]]
Encode: TypeAlias = Callable[[Value], bytes]


def prefix_for(id: int) -> bytes:
    return b"\0" + id.to_bytes(4)


class RegistryFormat(Format):
    """A format that handles ids, headers and subjects, and leaves schemas and bodies to its subclass."""

    has_schema = uses_registry = True
    schema_type: str  # As the registry names it.
    evolves = False

    @abstractmethod
    def parse(self, schema: SchemaText, message: str | None) -> Schema:
        """Parses a schema. Where the text defines several types, `message` picks one by its name."""

    def parse_read(self, schema: SchemaText, indexes: bytes | None, options: FormatOptions) -> Schema:
        """Parses an input message's schema. `indexes` follows the schema id, and is None without framing."""
        return self.parse(schema, options.message)

    @abstractmethod
    def render(self, schema: Schema, source: Schema | None, options: FormatOptions) -> SchemaText:
        """Writes a derived schema. It may complete the attributes of records that `source` lacks."""

    @abstractmethod
    def decoder(self, schema: Schema, options: FormatOptions) -> Decode: ...

    @abstractmethod
    def encoder(self, schema: Schema, options: FormatOptions, *, derived: bool) -> Encode:
        """Returns an encoder. Unless `derived`, values may come as JSON has them, and defaults apply."""

    def sampler(self, schema: Schema, options: FormatOptions) -> Callable[[bytes], bytes]:
        """Returns a function that gives a message's body for `Reader.sample`."""
        encode = self.encoder(schema, options, derived=False)
        return lambda json: encode(decode_value(json))

    def projecting_decoder(
        self, projection: Projection, copies: bool
    ) -> Callable[[Schema], DecodeProjected] | None:
        """Returns a function that makes a schema's decoder for `Reader.projecting`, if the format can."""
        return None

    def successor(
        self, schema: SchemaText, latest: SchemaText, accepts: Callable[[SchemaText], bool]
    ) -> SchemaText:
        """Adapts a derived schema to follow its subject's latest version, if the format `evolves`."""
        return schema

    def indexes(self, schema: Schema, options: FormatOptions) -> bytes:
        """Returns the bytes after the schema id, which say which of the schema's types a message has."""
        return b""

    def skip_indexes(self, data: bytes, at: int) -> int:
        """The position after what `indexes` writes."""
        return at

    def schema_in(self, text: str, file: Path) -> SchemaText:
        """Returns a file's schema with its references. Raises RecordError if they cannot be read."""
        return SchemaText(self.schema_type, text)

    def read_schema_file(self, file: Path) -> SchemaText:
        try:
            self.parse(schema := self.schema_in(read_schema_text(file), file), None)
        except RecordError as error:
            raise SetupError(f"{file}: {error.message}; correct it") from None
        return schema

    def reader(self, options: FormatOptions) -> Reader:
        return _FramedReader(self, options) if options.framed else _BareReader(self, options)

    def writer(self, options: FormatOptions, schema: Schema | None, source: Schema | None) -> Writer:
        if text := options.schema_file:
            return self.writer_of(text, self.parse(text, options.message), options)
        assert schema
        return self.writer_of(self.render(schema, source, options), schema, options)

    def writer_of(self, text: SchemaText, schema: Schema, options: FormatOptions) -> Writer:
        encode = self.encoder(schema, options, derived=not options.schema_file)
        if not options.framed:
            return Writer(encode)
        subject, registry = self.subject(schema, options), options.registry
        indexes = self.indexes(schema, options)

        def to_register() -> SchemaText:
            if options.schema_file or not self.evolves or registry.find(subject, text) is not None:
                return text
            latest = self.latest(subject, registry)
            return self.successor(text, latest, partial(registry.accepts, subject)) if latest else text

        # The schema is registered with the first record, so that a type which is filtered out leaves no
        # trace. The subject may have had a new version by then.
        prefix = cache(lambda: prefix_for(registry.identify(subject, to_register())) + indexes)

        def write(value: Value) -> bytes:
            body = encode(value)
            return prefix() + body

        return Writer(write, Registration(subject, to_register()))

    def latest(self, subject: str, registry: Registry) -> SchemaText | None:
        """The subject's latest schema, if it has one of this format."""
        latest = None if (id := registry.latest(subject)) is None else registry.schema(id, subject)
        return latest if latest and latest.type == self.schema_type else None

    def subject(self, schema: Schema, options: FormatOptions) -> str:
        [topic] = options.topics
        if options.subject_strategy == "topic":
            return f"{topic}-{options.part}"
        if not isinstance(schema, Record):
            problem = "the schema is not one record, so only subject_strategy: topic can name it"
            raise RecordError(f"{self.code}_NAME", problem)
        name = schema.name or options.part.title()
        return name if options.subject_strategy == "record" else f"{topic}-{name}"


class _FramedReader(Reader):
    """Reads each message with the schema that it names."""

    def __init__(self, format: RegistryFormat, options: FormatOptions) -> None:
        self._format = format
        self._options = options
        self._header = KEY_SCHEMA_HEADER if options.part == "key" else VALUE_SCHEMA_HEADER
        self._named = lru_cache(MOST_SCHEMAS)(self._fetch)

    def read(self, data: bytes, headers: Headers) -> tuple[Value, Schema]:
        name, start = self._locate(data, headers)
        schema, decode = self._named(name)
        return decode(data, start), schema

    def schema_of(self, data: bytes, headers: Headers) -> Schema:
        return self._named(self._locate(data, headers)[0])[0]

    def projecting(
        self, projection: Projection, copies: bool, root: str | None = None
    ) -> ProjectingReader | None:
        make = None if root else self._format.projecting_decoder(projection, copies)
        return make and _ProjectingBodyReader(
            self._format, make, self._locate, lambda name: self._named(name)[0]
        )

    def latest_schemas(self) -> list[Schema]:
        return [self._named(name)[0] for name in self._latest_names()]

    def sample(self, json: bytes) -> bytes:
        name, body = self._sampler
        return name + body(json)

    @cached_property
    def _sampler(self) -> tuple[bytes, Callable[[bytes], bytes]]:
        for name in self._latest_names():
            return name, self._format.sampler(self._named(name)[0], self._options)
        option = "key-schema" if self._options.part == "key" else "schema"
        raise SetupError(
            f"the input is {self._format.title}, and subject {self._options.subjects[0]} is not to be had; "
            f"name its schema's file with input.{option.replace('-', '_')} or --{option}, "
            "or set TAILRACE_SCHEMA_REGISTRY_URL"
        )

    def _locate(self, data: bytes, headers: Headers) -> tuple[bytes, int]:
        """The bytes that name the schema, and where the body starts. A header wins, as with Confluent."""
        if headers and (name := dict(headers).get(self._header)) is not None:
            return name, 0
        start = self._format.skip_indexes(data, _ID_END)
        return data[:start], start

    def _latest_names(self) -> list[bytes]:
        format, options = self._format, self._options
        ids = [id for subject in options.subjects if (id := options.registry.latest(subject)) is not None]
        schemas = [(id, format.parse(self._text(id), options.message)) for id in ids]
        return [prefix_for(id) + format.indexes(schema, options) for id, schema in schemas]

    def _fetch(self, name: bytes) -> tuple[Schema, Decode]:
        id: SchemaId
        if len(name) >= _ID_END and name[0] == 0:
            id, indexes = int.from_bytes(name[1:_ID_END]), name[_ID_END:]
        elif len(name) >= _GUID_END and name[0] == 1:
            id, indexes = str(UUID(bytes=name[1:_GUID_END])), name[_GUID_END:]
        else:
            raise self._format.invalid("the data does not start with the magic byte 0 and a schema's id")
        schema = self._format.parse_read(text := self._text(id), indexes, self._options)
        tag_fields(schema, text.tags)
        return schema, self._format.decoder(schema, self._options)

    def _text(self, id: SchemaId) -> SchemaText:
        text = self._options.registry.schema(id, next(iter(self._options.subjects), None))
        if text.type != self._format.schema_type:
            problem = f"the message's schema is {text.type}, not {self._format.title}"
            raise RecordError("UNKNOWN_SCHEMA", problem)
        return text


class _BareReader(Reader):
    """Reads messages that carry no schema id, with the schema from a file."""

    def __init__(self, format: RegistryFormat, options: FormatOptions) -> None:
        assert options.schema_file
        self._format = format
        self._schema = format.parse_read(options.schema_file, None, options)
        self._decode = format.decoder(self._schema, options)
        self._sample = format.sampler(self._schema, options)

    def read(self, data: bytes, headers: Headers) -> tuple[Value, Schema]:
        return self._decode(data, 0), self._schema

    def projecting(
        self, projection: Projection, copies: bool, root: str | None = None
    ) -> ProjectingReader | None:
        make = None if root else self._format.projecting_decoder(projection, copies)
        return make and _ProjectingBodyReader(self._format, make, lambda *_: (b"", 0), lambda _: self._schema)

    def latest_schemas(self) -> list[Schema]:
        return [self._schema]

    def sample(self, json: bytes) -> bytes:
        return self._sample(json)


class _ProjectingBodyReader(ProjectingReader):
    """Reads a message's body, and builds only what a projection asks for."""

    def __init__(
        self,
        format: RegistryFormat,
        decoder_for: Callable[[Schema], DecodeProjected],
        locate: Callable[[bytes, Headers], tuple[bytes, int]],
        schema_named: Callable[[bytes], Schema],
    ) -> None:
        super().__init__()
        self._format = format
        self._locate = locate
        self._named = lru_cache(MOST_SCHEMAS)(
            lambda name: (schema := schema_named(name), decoder_for(schema))
        )
        # The bytes that named the last message's schema, if they were a prefix. No prefix begins another.
        self._prefix: bytes | None = None

    def read(self, data: bytes, headers: Headers = None) -> dict[str, Value]:
        if headers or not (self._prefix and data.startswith(self._prefix)):
            name, start = self._locate(data, headers)
            self.schema, self._decode = self._named(name)
            self._prefix = name if start else None
        record, self.pending = self._decode(data, len(self._prefix or b""))
        if not isinstance(record, dict):
            raise self._format.not_a_record()
        return record
