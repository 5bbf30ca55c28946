"""Turns the values of a lookup's `as_of` and `post` into the part of a key that its table is asked for."""

from worker.operations.scope import Calculation
from worker.records.conversion import type_of
from worker.records.errors import RecordError
from worker.records.types import BIGINT, INTEGER_BITS, STRING, TIMESTAMP, is_temporal
from worker.records.values import Typed, Value
from worker.sql.dialect import Dialect
from worker.sql.expression import Expression
from worker.sql.json_text import encoder
from worker.sql.treatment import AS_IS


def as_milliseconds(dialect: Dialect) -> Calculation:
    """A time as Kafka's timestamps count it. A whole number is taken to be that already."""
    convert = Expression("unix_millis(try_cast(given AS timestamp))", dialect).evaluate

    def milliseconds(time: Value) -> Value:
        if time is None or type(time) is int:
            return time
        if isinstance(time, Typed) and time.type is TIMESTAMP:
            return time.value // 1000
        if (kind := type_of(time)) in INTEGER_BITS:
            return time.value if isinstance(time, Typed) else time
        if (kind is STRING or is_temporal(kind)) and (converted := convert(time)) is not None:
            return converted
        raise RecordError("INVALID_TIMESTAMP", "`as_of` must give a timestamp, a date or milliseconds")

    return Calculation("as milliseconds", BIGINT, milliseconds, AS_IS, passes_nulls=True)


def as_json(dialect: Dialect) -> Calculation:
    encode = encoder(dialect.timezone)

    def text(value: Value) -> str | None:
        return None if value is None else encode(value).decode()

    return Calculation("as JSON", STRING, text, AS_IS, passes_nulls=True)
