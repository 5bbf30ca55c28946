"""Decodes the rows of JSON files, topics and servers, and gives them a lookup's `fields` and `types`."""

from collections.abc import Callable
from functools import partial

import msgspec

from worker.records.editing import Creates, editor
from worker.records.paths import RECORD, FieldPath
from worker.records.pruning import Listed, Retention
from worker.records.types import FLOATING, DataType
from worker.records.values import Record, Value, Verbatim
from worker.tables.cells import CellReader, Conventions, Survey, caster
from worker.tables.layout import BadRow, Layout
from worker.tables.matching import spelling

decode_json: Callable[[bytes | str | Verbatim], Value] = msgspec.json.Decoder(float_hook=Verbatim).decode
# JSON has no such numbers, so servers write them as text.
NOT_FINITE = ("NaN", "Infinity", "-Infinity")


def decode_row(text: bytes | str | Verbatim) -> Record:
    """Decodes a row from JSON. Raises BadRow unless it is an object."""
    try:
        if type(row := decode_json(text)) is dict:
            return row
        problem = "JSON, but not an object"
    except (ValueError, RecursionError):
        problem = "not valid JSON"
    raise BadRow(f"the row is {problem}")  # Out here, the parser's exception is not its context.


def selector(layout: Layout) -> Callable[[Record], Record]:
    """Returns a function that keeps only a row's wanted fields."""
    listed = [Listed(path.folded(layout.case_sensitive), lambda: None) for path in layout.fields]
    return Retention(listed, None, False, layout.case_sensitive).apply if listed else lambda row: row


def typer(layout: Layout, survey: Survey = lambda wanted: ()) -> Callable[[Record], Record]:
    """Returns a function that gives a row's fields their stated types, or raises BadRow."""
    conventions = Conventions(survey, layout.timezone, usual_mark=".")
    readers = [(path, conventions.reader(str(path), kind)) for path, kind in layout.types]
    return rereader(readers, layout.case_sensitive)


def shaper(layout: Layout) -> Callable[[Value], Value]:
    """Returns a function that applies `types` and `fields` to a row of any shape, or raises BadRow."""
    conventions = Conventions(lambda wanted: (), layout.timezone, usual_mark=".")
    if layout.plain_type:
        return partial(_plain_row, _field_reader(conventions, RECORD, layout.plain_type))
    readers = [(path, _field_reader(conventions, path, kind)) for path, kind in layout.types]
    typed, selected = rereader(readers, layout.case_sensitive), selector(layout)
    whole = {path.parts[0] for path in layout.fields if len(path.parts) == 1}

    def shaped(row: Value) -> Value:
        if isinstance(row, dict):
            row = typed(row) if readers else row
            return row if row.keys() <= whole else selected(row)
        if isinstance(row, list) and (readers or layout.fields):
            return [shaped(element) for element in row]
        if layout.fields and row is not None:
            raise BadRow("it holds a plain value in place of an object; remove `fields`")
        return row

    return shaped


def _plain_row(read: CellReader, row: Value) -> Value:
    if isinstance(row, dict | list):
        raise BadRow("it is an object or an array, and not a plain value; change `types`")
    return None if row is None else read(spelling(row))


def _field_reader(conventions: Conventions, path: FieldPath, kind: DataType) -> CellReader:
    read_cell = conventions.reader(str(path), kind)

    def read(text: str) -> Value:
        if kind in FLOATING and text in NOT_FINITE:
            return caster(kind, "UTC")(text)
        try:
            return read_cell(text)
        except BadRow:  # That error's advice is meant for a spreadsheet.
            subject = f"its field {str(path)!r}" if path.parts else "it"
            raise BadRow(f"{subject} cannot be read as {kind}; change `types`") from None

    return read


def rereader(readers: list[tuple[FieldPath, CellReader]], case_sensitive: bool) -> Callable[[Record], Record]:
    """Returns a function that replaces the value at each path with what its reader makes of its text."""

    def reread(value: Value, parent: Value, read: CellReader) -> Value:
        return None if value is None else read(spelling(value))

    edits = [(editor(path.parts, case_sensitive, reread, Creates.NOTHING), read) for path, read in readers]

    def apply(row: Record) -> Record:
        for edit, read in edits:
            row = edit(row, read)
        return row

    return apply
