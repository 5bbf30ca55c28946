"""The kinds of argument that the date and time functions share."""

from typing import Annotated

from worker.records.types import (
    BIGINT,
    INT,
    NULL,
    SMALLINT,
    STRING,
    TIMESTAMP,
    TIMESTAMP_NTZ,
    TINYINT,
    DataType,
    StructType,
)
from worker.sql.calendar.zones import UTC, Zone, zone_named
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import Family, Prepared, Setting

family = Family("Dates and times")

# What stands for Spark's calendar interval.
MONTHS_AND_DAYS = StructType((("months", INT), ("days", INT), ("microseconds", BIGINT)))

SessionZone = Annotated[Zone, Setting(lambda dialect: zone_named(dialect.timezone))]
NamedZone = Annotated[Zone, STRING, Prepared(zone_named)]


def zone_of(call: Call, kind: DataType = TIMESTAMP) -> Zone:
    """The zone whose clock a value of this type is read on."""
    return UTC if kind is TIMESTAMP_NTZ else zone_named(call.dialect.timezone)


def any_timestamp(call: Call, code: Code) -> Code:
    return call.implicit(code, TIMESTAMP, TIMESTAMP_NTZ)


def day_count(call: Call, code: Code) -> Code:
    if code.type not in (INT, SMALLINT, TINYINT, STRING, NULL):
        raise call.wrong_type(code, "an INT of days, such as int(n)")
    return call.cast(code, INT)
