"""Implements the format interface for plain JSON, which has no schema."""

from worker.formats.base import Format, FormatOptions, Headers, Reader, Writer
from worker.formats.json import decode_value, encoder, projecting_reader
from worker.records.projection import ProjectingReader, Projection
from worker.records.values import Value
from worker.schemas.model import Schema


class Json(Format):
    name, title, code = "json", "JSON", "JSON"

    def reader(self, options: FormatOptions) -> Reader:
        return _JsonReader()

    def writer(self, options: FormatOptions, schema: Schema | None, source: Schema | None) -> Writer:
        return Writer(encoder(options.timezone))


class _JsonReader(Reader):
    def read(self, data: bytes, headers: Headers) -> tuple[Value, None]:
        return decode_value(data), None

    def projecting(
        self, projection: Projection, copies: bool, root: str | None = None
    ) -> ProjectingReader | None:
        return projecting_reader(projection, root, shapes=True) if copies else None

    def sample(self, json: bytes) -> bytes:
        return json

    def schema_of(self, data: bytes, headers: Headers) -> None:
        return None
