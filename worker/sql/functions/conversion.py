"""CAST, and the functions that are named after types."""

from worker.records.types import Atomic, DecimalType
from worker.sql.call import Call
from worker.sql.casts import converter
from worker.sql.code import Code
from worker.sql.declare import Family

family = Family("Conversions")


@family.rule()
def cast(call: Call, value: Code, type_: Code) -> Code:
    """Written `cast(value AS type)` or `value::type`. A value that does not fit the type fails the record.

    cast('10' AS int) => 10
    2.675::decimal(4, 2) => 2.68
    """
    return call.cast(value, type_.type)


@family.rule()
def try_cast(call: Call, value: Code, type_: Code) -> Code:
    """Written `try_cast(value AS type)`. A value that does not fit the type gives null.

    try_cast('ten' AS int) => null
    """
    convert = converter(value.type, type_.type, call.dialect.timezone, lenient=True)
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
    return call.cast(value, DecimalType(10, 0) if call.name == "decimal" else Atomic(call.name))
