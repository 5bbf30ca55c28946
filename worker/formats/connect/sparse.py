"""Reads only what the steps need of a Connect JSON payload, when all outputs are Connect JSON too.

What no step touches stays as Connect spelled it, so a decimal or a date there is never converted.
"""

from worker.formats.connect.annotations import checker
from worker.formats.connect.payloads import leaf_converter, parts_converter, unchanged
from worker.formats.connect.scalars import Convert
from worker.formats.connect.schemas import not_null
from worker.formats.json import decode_value
from worker.records.projection import Action, Projection
from worker.records.values import Verbatim
from worker.schemas.model import Array, Map, Record, Schema
from worker.sql.budget import Budget


class _UnusualPayload(Exception):
    """The payload has to be read whole."""


class SparsePayloads:
    """Reads payloads of one schema: call `check` before the sparse JSON reader, and `finish` after it."""

    def __init__(self, schema: Schema, projection: Projection) -> None:
        self.check = checker(schema)
        self._budget = Budget()  # A projection may match names with a user's regular expressions.
        self.finish: Convert | None
        try:
            self.finish = self._opened(schema, projection)
        except _UnusualPayload:
            self.finish = None

    def _opened(self, schema: Schema, projection: Projection) -> Convert:
        match only := not_null(schema):
            case Record():
                convert = parts_converter(
                    [(field.name, self._field(field.name, field.schema, projection)) for field in only.fields]
                )
            case Array() if (items := self._opened(only.items, projection)) is not unchanged:
                convert = lambda value: [*map(items, value)]  # noqa: E731
            case Map() if leaf_converter(only.items) is not unchanged:
                raise _UnusualPayload
            case Array() | Map():
                return unchanged
            case _:
                return leaf_converter(schema)
        return convert if convert is unchanged else lambda value: value and convert(value)

    def _field(self, name: str, schema: Schema, projection: Projection) -> Convert:
        if (convert := leaf_converter(schema)) is unchanged:
            return unchanged
        choice = self._budget.run(projection.field, name)
        if choice.action is Action.OPEN and choice.inside:
            return self._opened(schema, choice.inside)
        if choice.action is Action.MOVE:  # The field's new place may count time in another unit.
            return lambda value: convert(decode_value(bytes(value)) if isinstance(value, Verbatim) else value)
        return convert if choice.action is Action.READ else unchanged
