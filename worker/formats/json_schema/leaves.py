"""Converts some of the leaves of a value, and visits only the parts whose schema may hold such a leaf."""

from collections.abc import Callable, Iterable
from functools import cache, cached_property

from worker.records.values import Value
from worker.schemas.model import Array, Map, Record, Scalar, Schema, branches_of, nodes_of


class LeafConverter:
    """Calls `convert` on each leaf of the `classes`, with the scalar types that the leaf's place allows.

    A leaf stays as it is unless `concerns` holds for one of those types.
    """

    def __init__(
        self,
        schema: Schema,
        concerns: Callable[[Scalar], object],
        classes: tuple[type, ...],
        convert: Callable[[Value, list[Scalar]], Value],
    ) -> None:
        self._classes = classes
        self._convert = convert
        self._is_concerned = cache(
            lambda part: any(isinstance(node, Scalar) and concerns(node) for node in nodes_of(part))
        )
        self._places = cache(lambda branches: _Place(branches, self._place))
        self._root = self._place([schema])
        self.is_needed = self._root is not None

    def converted(self, value: Value) -> Value:
        """Returns the value with its leaves converted. The given value does not change."""
        return self._converted(value, self._root) if self._root else value

    def _place(self, schemas: Iterable[Schema]) -> "_Place | None":
        branches = tuple(dict.fromkeys(branch for schema in schemas for branch in branches_of(schema)))
        return self._places(branches) if any(map(self._is_concerned, branches)) else None

    def _converted(self, value: Value, place: "_Place") -> Value:
        if isinstance(value, dict):
            fields, others, result = place.fields, place.others, dict(value)
            for name, inner in value.items():
                if inner_place := fields.get(name, others):
                    result[name] = self._converted(inner, inner_place)
            return result
        if isinstance(value, list):
            return [self._converted(element, place.items) for element in value] if place.items else value
        return self._convert(value, place.scalars) if isinstance(value, self._classes) else value


class _Place:
    """The schemas that a value may have. The places inside are found when needed, as a schema may recur."""

    def __init__(
        self, branches: tuple[Schema, ...], place_for: Callable[[Iterable[Schema]], "_Place | None"]
    ) -> None:
        self._branches = branches
        self._place_for = place_for
        self._records = [branch for branch in branches if isinstance(branch, Record)]
        self.scalars = [branch for branch in branches if isinstance(branch, Scalar)]

    @cached_property
    def items(self) -> "_Place | None":
        return self._place_for(branch.items for branch in self._branches if isinstance(branch, Array))

    @cached_property
    def fields(self) -> "dict[str, _Place | None]":
        return {field.name: self._field(field.name) for record in self._records for field in record.fields}

    @cached_property
    def others(self) -> "_Place | None":
        """The place of the fields that no schema names."""
        return self._field(None)

    def _field(self, name: str | None) -> "_Place | None":
        in_records = (
            next((field.schema for field in record.fields if field.name == name), record.others)
            for record in self._records
        )
        in_maps = (branch.items for branch in self._branches if isinstance(branch, Map))
        return self._place_for([*filter(None, in_records), *in_maps])
