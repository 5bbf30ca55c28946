"""Converts the numbers, decimals and times that JSON spells differently from their JSON Schema type.

JSON Schema counts `1.0` and `1e3` as integers. Steps must get them as such, or they would be doubles. And
Connect writes a decimal in base64, though its schema says `number`, and a date or a time as an integer.
"""

import re
from base64 import b64decode
from collections.abc import Callable
from decimal import Decimal
from operator import attrgetter
from typing import Any

from worker.formats.connect_times import TIME_UNITS
from worker.formats.json_schema.keywords import decimal_scale
from worker.formats.json_schema.leaves import LeafConverter
from worker.records import types
from worker.records.errors import RecordError
from worker.records.values import Typed, Value, Verbatim
from worker.schemas.model import Array, Attributes, Map, Record, Scalar, Schema, branches_of, nodes_of

# Two searches, since one that starts with a fixed byte is far quicker.
_ends_in_zeros = re.compile(rb"\.0+[\s,}\]]").search
_has_exponent = re.compile(rb"e[-+]?\d+[\s,}\]]").search
_LONGEST_DECIMAL = 1_000


class Base64Decimal(Typed):
    """A decimal that came in base64, and leaves so while it stays under Connect's type."""

    __slots__ = ("text",)

    def __init__(self, text: str, scale: int) -> None:
        if len(text) > _LONGEST_DECIMAL:
            raise RecordError("INVALID_JSON_SCHEMA", "a decimal in base64 has too many digits")
        digits = int.from_bytes(b64decode(text), signed=True) * 10 ** max(-scale, 0)
        scale = max(scale, 0)
        kind = types.DecimalType(max(len(str(abs(digits))), scale), scale)
        super().__init__(kind, Decimal(f"{digits}e{-scale}"))
        self.text = text


def may_hold_whole_double(text: bytes) -> bool:
    return bool(_ends_in_zeros(text) or _has_exponent(text.lower()))


def integer_checker(schema: Schema) -> Callable[[Any], bool]:
    """Returns a function that tells whether parsed JSON is sure to spell all the schema's integers as such.

    The function is a validator of draft 4, the last draft in which `1.0` is no integer.
    """
    import jsonschema_rs  # It is slow to import.

    objects = [node for node in nodes_of(schema) if isinstance(node, Record | Map)]
    names = {node: str(number) for number, node in enumerate(objects)}

    def at_place(place: Schema) -> Attributes:
        branches = branches_of(place)
        rules: list[Attributes] = [
            {"$ref": f"#/definitions/{names[branch]}"} for branch in branches if branch in names
        ]
        rules += [{"items": at_place(branch.items)} for branch in branches if isinstance(branch, Array)]
        if _is_integer([branch for branch in branches if isinstance(branch, Scalar)]):
            rules.append({"type": ["integer", "null", "string", "boolean", "array", "object"]})
        return {"allOf": rules} if len(rules) > 1 else rules[0] if rules else {}

    def of_object(node: Record | Map) -> Attributes:
        fields, others = (node.fields, node.others) if isinstance(node, Record) else ([], node.items)
        properties = {field.name: at_place(field.schema) for field in fields}
        if rest := others and at_place(others):
            return {"properties": properties, "additionalProperties": rest}
        return {"properties": {name: rule for name, rule in properties.items() if rule}}

    definitions = {name: of_object(node) for node, name in names.items()}
    return jsonschema_rs.Draft4Validator({"allOf": [at_place(schema)], "definitions": definitions}).is_valid


def integer_reader(schema: Schema) -> LeafConverter:
    """Makes an integer of each double that the schema holds as one, in a value that has passed validation."""
    return LeafConverter(schema, lambda scalar: _is_integer([scalar]), (Verbatim,), _integer)


def decimal_reader(schema: Schema) -> LeafConverter:
    return LeafConverter(schema, _is_decimal, (str,), _decimal)


def decimal_writer(schema: Schema) -> LeafConverter:
    return LeafConverter(schema, _is_decimal, (Base64Decimal,), _base64)


def time_reader(schema: Schema) -> LeafConverter:
    return LeafConverter(schema, attrgetter("raw_type"), (int,), _time)


def time_writer(schema: Schema) -> LeafConverter:
    """Makes an integer of each date or time that the schema holds as an integer."""
    return LeafConverter(schema, attrgetter("raw_type"), (Typed,), _count)


def _time(leaf: Value, scalars: list[Scalar]) -> Value:
    integers = [scalar for scalar in scalars if scalar.attributes.get("type") == "integer"]
    if type(leaf) is int and len(integers) == 1 and integers[0].raw_type and abs(leaf) <= 2**63:
        return TIME_UNITS[integers[0].attributes["title"]].read(leaf)
    return leaf


def _count(leaf: Typed, scalars: list[Scalar]) -> Value:
    for scalar in scalars:
        if scalar.raw_type and scalar.type is leaf.type:
            return TIME_UNITS[scalar.attributes["title"]].integer_for(leaf)
    return leaf


def _decimal(leaf: str, scalars: list[Scalar]) -> Value:
    scale = None if _stored_types(scalars) & {types.STRING, types.MIXED} else _scale(scalars)
    return leaf if scale is None else Base64Decimal(leaf, scale)


def _base64(leaf: Base64Decimal, scalars: list[Scalar]) -> Value:
    return leaf if _scale(scalars) is None else leaf.text


def _integer(leaf: Verbatim, scalars: list[Scalar]) -> Value:
    return int(Decimal(bytes(leaf).decode())) if _is_integer(scalars) else leaf


def _is_decimal(scalar: Scalar) -> bool:
    return decimal_scale(scalar.attributes) is not None


def _is_integer(scalars: list[Scalar]) -> bool:
    kinds = _stored_types(scalars)
    return types.BIGINT in kinds and not kinds & {types.DOUBLE, types.MIXED}


def _stored_types(scalars: list[Scalar]) -> set[types.DataType]:
    return {scalar.raw_type or scalar.type for scalar in scalars}


def _scale(scalars: list[Scalar]) -> int | None:
    return next(
        (scale for scalar in scalars if (scale := decimal_scale(scalar.attributes)) is not None), None
    )
