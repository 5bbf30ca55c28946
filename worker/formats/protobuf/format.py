"""Implements the format interface for Protobuf, whose optional libraries are imported at first use."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from worker.formats.base import FormatOptions, Writer
from worker.formats.framing import Decode, DecodeProjected, Encode, RegistryFormat
from worker.formats.protobuf.indexes import read_indexes, write_indexes
from worker.records.projection import Projection
from worker.schemas.model import Schema
from worker.schemas.registry import SchemaText


class Protobuf(RegistryFormat):
    name, title, code = "protobuf", "Protobuf", "PROTOBUF"
    schema_type = "PROTOBUF"
    extra = ("grpc_tools", "protobuf")
    has_messages = evolves = True

    def schema_in(self, text: str, file: Path) -> SchemaText:
        self.require_extra()
        from worker.formats.protobuf.compiling import with_imports

        return with_imports(text, file)

    def parse(self, schema: SchemaText, message: str | None) -> Schema:
        self.require_extra()
        from worker.formats.protobuf.parsing import parse_schema

        return parse_schema(schema, message)

    def parse_read(self, schema: SchemaText, indexes: bytes | None, options: FormatOptions) -> Schema:
        self.require_extra()
        from worker.formats.protobuf.compiling import compile_schema
        from worker.formats.protobuf.counting import message_at
        from worker.formats.protobuf.parsing import descriptor_of, schema_of

        if indexes is None:
            message = descriptor_of(self.parse(schema, options.message))
        else:
            positions = read_indexes(indexes, 0)[0]
            message = message_at(compile_schema(schema), positions, options.counting, options.message)
        return schema_of(message, unpacks=options.unpacks)

    def check_message(self, schema: SchemaText, message: str) -> None:
        self.parse(schema, message)

    def likely_messages(self, schema: SchemaText) -> list[str]:
        from worker.formats.protobuf.compiling import compile_schema
        from worker.formats.protobuf.descriptors import outermost_messages

        return [message.full_name for message in outermost_messages(compile_schema(schema))]

    def render(self, schema: Schema, source: Schema | None, options: FormatOptions) -> SchemaText:
        from worker.formats.protobuf.rendering import outline

        return SchemaText(self.schema_type, str(outline(schema, source, options.part.title())))

    def successor(
        self, schema: SchemaText, latest: SchemaText, accepts: Callable[[SchemaText], bool]
    ) -> SchemaText:
        from worker.formats.protobuf.compiling import compile_schema
        from worker.formats.protobuf.evolution import successor

        return SchemaText(self.schema_type, str(successor(compile_schema(schema), compile_schema(latest))))

    def writer(self, options: FormatOptions, schema: Schema | None, source: Schema | None) -> Writer:
        """Returns a writer that encodes by the very text that is registered, so the two cannot disagree."""
        from worker.formats.protobuf.rendering import outline

        if text := options.schema_file:
            schema = source = self.parse(text, options.message)
            if not self._must_be_one_file(text, schema, options):
                return self.writer_of(text, schema, options)
        assert schema
        file = outline(schema, source, options.part.title())
        text = SchemaText(self.schema_type, str(file))
        return self.writer_of(text, self.parse(text, file.full_name(next(iter(file.types)))), options)

    def _must_be_one_file(self, text: SchemaText, schema: Schema, options: FormatOptions) -> bool:
        """Whether the subject defines types that the file imports. A registry would take them for removed."""
        from worker.formats.protobuf.compiling import compile_schema
        from worker.formats.protobuf.evolution import lacks_types_of

        if not (text.references and options.framed):
            return False
        latest = self.latest(self.subject(schema, options), options.registry)
        if latest is None or latest.references:
            return False
        return lacks_types_of(compile_schema(text), compile_schema(latest))

    def writer_of(self, text: SchemaText, schema: Schema, options: FormatOptions) -> Writer:
        from worker.formats.protobuf.counting import check_unambiguous
        from worker.formats.protobuf.parsing import descriptor_of

        if options.framed and not options.counting:
            check_unambiguous(descriptor_of(schema))
        return super().writer_of(text, schema, options)

    def decoder(self, schema: Schema, options: FormatOptions) -> Decode:
        from worker.formats.protobuf.parsing import descriptor_of
        from worker.formats.protobuf.reading import MessageDecoder

        return MessageDecoder(descriptor_of(schema), unpacks=options.unpacks).read

    def projecting_decoder(
        self, projection: Projection, copies: bool
    ) -> Callable[[Schema], DecodeProjected] | None:
        from worker.formats.protobuf.projecting import projecting_decoder

        return partial(projecting_decoder, projection=projection) if copies else None

    def encoder(self, schema: Schema, options: FormatOptions, *, derived: bool) -> Encode:
        from worker.formats.protobuf.parsing import descriptor_of
        from worker.formats.protobuf.projecting import splicing_encoder
        from worker.formats.protobuf.writing import MessageEncoder

        if options.projected:
            return splicing_encoder(descriptor_of(schema), options.timezone)
        return MessageEncoder(descriptor_of(schema), options.timezone).write

    def indexes(self, schema: Schema, options: FormatOptions) -> bytes:
        from worker.formats.protobuf.counting import indexes_of
        from worker.formats.protobuf.parsing import descriptor_of

        return write_indexes(indexes_of(descriptor_of(schema), options.counting or "java"))

    def skip_indexes(self, data: bytes, at: int) -> int:
        return at + 1 if data[at : at + 1] == b"\0" else read_indexes(data, at)[1]
