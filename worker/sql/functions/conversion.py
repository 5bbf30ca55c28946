"""CAST, and the functions that are named after types."""

from worker.records.types import DOUBLE, Atomic, DataType, DecimalType
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import Family

family = Family("Conversions")


@family.rule()
def cast(call: Call, value: Code, type_: Code) -> Code:
    """Written `cast(value AS type)` or `value::type`. A value that does not fit the type fails the record.

    cast('10' AS int) => 10
    2.675::decimal(4, 2) => 2.68
    """
    return _explicit(call, value, type_.type)


@family.rule()
def try_cast(call: Call, value: Code, type_: Code) -> Code:
    """Written `try_cast(value AS type)`. A value that does not fit the type gives null.

    try_cast('ten' AS int) => null
    """
    convert = call.converter(value.type, type_.type, lenient=True)
    return call.special_time(value, type_.type) or call.apply(type_.type, convert, value, nullable=True)


@family.rule(
    "binary",
    "boolean",
    "date",
    "decimal",
    "double",
    "float",
    "int",
    "smallint",
    "string",
    "timestamp",
    "tinyint",
)
def bigint(call: Call, value: Code) -> Code:
    """A cast to the type of this name. `decimal` is DECIMAL(10,0).

    bigint('42') => 42
    string(1e7) => "1.0E7"
    """
    return _explicit(call, value, DecimalType(10, 0) if call.name == "decimal" else Atomic(call.name))


def _explicit(call: Call, value: Code, target: DataType) -> Code:
    if value.type is target is DOUBLE:
        return call.apply(DOUBLE, "+{0}", value)  # Lets go of the digits that a double cannot hold.
    return call.cast(value, target)
