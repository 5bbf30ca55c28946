"""Tables whose rows are objects: JSON Lines, and the values of a topic."""

from collections.abc import Callable, Iterator
from pathlib import Path

from worker.formats.json import decode_record
from worker.records.editing import Creates, editor
from worker.records.errors import RecordError
from worker.records.paths import MISSING, FieldPath, finder
from worker.records.pruning import Listed, Retention
from worker.records.values import Record, Value
from worker.tables.files.cells import CellReader, Conventions, spelling
from worker.tables.files.lines import text_lines
from worker.tables.layout import BadRow, Contents, Layout, TableError


def read_json_lines(file: Path, layout: Layout) -> Contents:
    return Contents(_entries(file, layout), layout.types, None)


def _entries(file: Path, layout: Layout) -> Iterator[tuple[Value, Record]]:
    assert layout.by is not None
    find_key = finder(layout.by.parts, layout.case_sensitive)
    convert, select = typer(layout), selector(layout)
    for number, line in enumerate(text_lines(file), 1):
        if line.isspace():
            continue
        try:
            row = convert(decode_record(line.encode()))
            if (key := find_key(row)) is MISSING:
                raise BadRow(f"the row has no field {str(layout.by)!r}; add it, or correct `by`")
        except RecordError as error:
            raise TableError(f"{file}:{number}: {error.message}; put one JSON object on each line") from None
        except BadRow as problem:
            raise TableError(f"{file}:{number}: {problem}") from None
        if key is not None:
            yield key, select(row)


def selector(layout: Layout) -> Callable[[Record], Record]:
    """Keeps a row's wanted fields."""
    listed = [Listed(path.folded(layout.case_sensitive), lambda: None) for path in layout.fields]
    return Retention(listed, None, False, layout.case_sensitive).apply if listed else lambda row: row


def typer(layout: Layout) -> Callable[[Record], Record]:
    """Gives a row's fields their stated types. Raises BadRow."""
    conventions = Conventions(lambda wanted: (), layout.timezone, usual_mark=".")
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
