"""Rows that come as objects, from JSON files, topics and servers."""

from collections.abc import Callable

import msgspec

from worker.records.editing import Creates, editor
from worker.records.paths import FieldPath
from worker.records.pruning import Listed, Retention
from worker.records.values import Record, Spelled, Value
from worker.tables.cells import CellReader, Conventions, Survey
from worker.tables.layout import BadRow, Layout
from worker.tables.matching import spelling

decode_json: Callable[[bytes | str | Spelled], Value] = msgspec.json.Decoder(float_hook=Spelled).decode


def decode_row(text: bytes | str | Spelled) -> Record:
    """Raises BadRow."""
    try:
        if type(row := decode_json(text)) is dict:
            return row
        problem = "JSON, but not an object"
    except (ValueError, RecursionError):
        problem = "not valid JSON"
    raise BadRow(f"the row is {problem}")  # Out here, the parser's exception is not its context.


def selector(layout: Layout) -> Callable[[Record], Record]:
    """Keeps a row's wanted fields."""
    listed = [Listed(path.folded(layout.case_sensitive), lambda: None) for path in layout.fields]
    return Retention(listed, None, False, layout.case_sensitive).apply if listed else lambda row: row


def typer(layout: Layout, survey: Survey = lambda wanted: ()) -> Callable[[Record], Record]:
    """Gives a row's fields their stated types. Raises BadRow."""
    conventions = Conventions(survey, layout.timezone, usual_mark=".")
    readers = [(path, conventions.reader(str(path), kind)) for path, kind in layout.types]
    return rereader(readers, layout.case_sensitive)


def rereader(readers: list[tuple[FieldPath, CellReader]], case_sensitive: bool) -> Callable[[Record], Record]:
    """Replaces the value at each path with what its reader makes of the value's text."""

    def reread(value: Value, parent: Value, read: CellReader) -> Value:
        return None if value is None else read(spelling(value))

    edits = [(editor(path.parts, case_sensitive, reread, Creates.NOTHING), read) for path, read in readers]

    def apply(row: Record) -> Record:
        for edit, read in edits:
            row = edit(row, read)
        return row

    return apply
