"""`typeof`, and the functions that infer a schema from a sample."""

import re
from collections import defaultdict
from typing import TYPE_CHECKING, Annotated, Any

from worker.records.conversion import held_type, mixed_as_text, value_type
from worker.records.types import (
    BIGINT,
    DOUBLE,
    NULL,
    STRING,
    ArrayType,
    DataType,
    StructType,
)
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import CONSTANT, EXACT, Family
from worker.sql.errors import ExpressionError
from worker.sql.functions import csv_text, json_reading, xml_text
from worker.sql.functions.format_options import FormatOptions
from worker.sql.functions.text_fields import inferred_type
from worker.sql.functions.xml_documents import parse_xml
from worker.sql.java.jackson import JsonNumber

if TYPE_CHECKING:
    from lxml.etree import _Element as Element

family = Family("Types")

Sample = Annotated[Code, STRING, EXACT, CONSTANT]
Options = Annotated[Code, CONSTANT]


@family.rule()
def typeof(call: Call, value: Code) -> Code:
    """The name of the value's type. In JSON that is the type in this record, and `void` for null.

    typeof(array(1.5D)) => "array<double>"
    """
    return call.constant(STRING, str(mixed_as_text(value.type)))


@family.rule()
def schema_of_json(call: Call, sample: Sample, options: Options | None = None) -> Code:
    """The schema of a constant JSON text, as `from_json` takes it.

    schema_of_json('{"id": 7, "at": [1.5]}') => "STRUCT<at: ARRAY<DOUBLE>, id: BIGINT>"
    """
    reader = json_reading.lenient_reader(FormatOptions(call, options, *json_reading.LENIENCIES))
    try:
        return _schema(call, _json_type(reader.read(_text(call, sample))))
    except ValueError:
        raise call.mismatch("needs JSON") from None


@family.rule()
def schema_of_csv(call: Call, sample: Sample, options: Options | None = None) -> Code:
    """The schema of a constant line of CSV, as `from_csv` takes it.

    schema_of_csv('1,abc') => "STRUCT<_c0: INT, _c1: STRING>"
    """
    chosen = FormatOptions(call, options, *csv_text.LAYOUT)
    texts = csv_text.CsvLayout(chosen, trims=False).split(_text(call, sample))
    fields = [(f"_c{index}", inferred_type(call, text, chosen)) for index, text in enumerate(texts)]
    return call.constant(STRING, _written(StructType(tuple(fields)), sort=False))


@family.rule()
def schema_of_xml(call: Call, sample: Sample, options: Options | None = None) -> Code:
    """The schema of a constant XML text, as `from_xml` takes it.

    schema_of_xml('<p id="a"><t>1</t><t>2</t></p>') => "STRUCT<_id: STRING, t: ARRAY<BIGINT>>"
    """
    chosen = FormatOptions(call, options, *xml_text.READING)
    members = xml_text.XmlMembers(chosen)

    def type_of(member: "Element | str") -> DataType:
        found = defaultdict(list)
        for name, inner in () if isinstance(member, str) else members.of(member):
            found[name].append(type_of(inner))
        if member is not root and found.keys() <= {members.value_tag}:
            text = members.text(member)
            return inferred_type(call, text, chosen, narrowest=BIGINT) if text else NULL
        return StructType(tuple((name, repeated(kinds)) for name, kinds in found.items()))

    def repeated(kinds: list[DataType]) -> DataType:
        if any(isinstance(kind, StructType) for kind in kinds):
            kinds = [k if isinstance(k, StructType) else StructType(((members.value_tag, k),)) for k in kinds]
        return ArrayType(value_type(kinds)) if kinds[1:] else kinds[0]

    if (root := parse_xml(_text(call, sample))) is None:
        raise call.mismatch("needs XML")
    return _schema(call, type_of(root))


def _text(call: Call, sample: Code) -> str:
    if sample.value is None:
        raise ExpressionError("DATATYPE_MISMATCH", f"'{call.name}' needs a sample that is not null")
    return str(sample.value)


def _json_type(value: Any) -> DataType:
    if isinstance(value, tuple):
        return StructType(tuple((name, _json_type(field)) for name, field in value if field != ()))
    if isinstance(value, list):
        return ArrayType(value_type(map(_json_type, value)))
    return DOUBLE if isinstance(value, JsonNumber) else held_type(value)


def _schema(call: Call, kind: DataType) -> Code:
    return call.constant(STRING, _written(mixed_as_text(kind), sort=True))


def _written(kind: DataType, *, sort: bool) -> str:
    match kind:
        case ArrayType(element):
            return f"ARRAY<{_written(element, sort=sort)}>"
        case StructType(fields):
            ordered = sorted(fields, key=lambda field: field[0]) if sort else fields
            listed = (f"{_quoted(name)}: {_written(field, sort=sort)}" for name, field in ordered)
            return f"STRUCT<{', '.join(listed)}>"
    return "STRING" if kind is NULL else str(kind).upper()


def _quoted(name: str) -> str:
    return name if re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", name) else f"`{name.replace('`', '``')}`"
