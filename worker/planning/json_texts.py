"""Parses the fields that hold JSON as text, so that the audit and `purge` see the values within them."""

from collections.abc import Iterable
from contextlib import suppress

from worker.formats.json import decode_value
from worker.operations.effects import JsonText
from worker.planning.field_flow import plain_places
from worker.planning.plan import Branch
from worker.records.editing import Creates, editor
from worker.records.errors import RecordError
from worker.records.paths import FieldPath
from worker.records.values import Value


class JsonTexts:
    """The fields of a record whose text is JSON, each after the fields that hold it."""

    def __init__(self, paths: Iterable[FieldPath], case_sensitive: bool) -> None:
        self.paths = list(dict.fromkeys(paths))
        self._editors = [editor(path.parts, case_sensitive, _parsed, Creates.NOTHING) for path in self.paths]

    @classmethod
    def written_by(cls, branches: Iterable[Branch], case_sensitive: bool) -> "JsonTexts":
        """The fields of these outputs that `write_json` has made."""
        paths = [
            place
            for branch in branches
            for after, operation in enumerate(branch.chain, 1)
            if operation.effects.encoding is JsonText.WRITES
            for place in plain_places(operation.effects.writes[0], branch.chain[after:], case_sensitive)
        ]
        return cls(reversed(paths), case_sensitive)

    def parse(self, record: Value) -> Value:
        """The record with a value in place of each text. Text that is not JSON stays."""
        for edit in self._editors:
            record = edit(record, None)
        return record


def _parsed(value: Value, parent: Value, passed: None) -> Value:
    with suppress(RecordError):
        return decode_value(value.encode()) if isinstance(value, str) else value
    return value
