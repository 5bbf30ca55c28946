"""Lookup topics without a broker."""

import json

from tests.offline import batch
from worker.schemas.registry import ReadOnlyRegistry
from worker.tables.table import Tables
from worker.tables.topic import TopicTable


class FedTables(Tables):
    """Gives a pipeline's one lookup topic these messages: a key, a value as JSON, and perhaps a stamp."""

    def __init__(self, messages):
        super().__init__()
        self._messages = messages

    def _open(self, source):
        self._table = TopicTable(source, ReadOnlyRegistry())
        for message in self._messages:
            self.send(*message)
        return self._table

    def send(self, key, value, *stamp):
        self._table.apply(
            key and key.encode(), None if value is None else json.dumps(value).encode(), None, *stamp
        )


def rows_of(pipeline, records):
    """What each record has in its field `row` afterwards, or the error class that it fails with."""
    outcome = pipeline.process(batch(records))
    rows = {failure.row: failure.error for failure in outcome.failures}
    for emitted in outcome.emitted:
        values = (json.loads(value).get("row") for value in emitted.values)
        rows |= zip(emitted.rows, values, strict=True)
    return [rows[row] for row in range(len(records))]
