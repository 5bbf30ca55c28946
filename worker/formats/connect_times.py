"""Converts the integers that Kafka Connect and Debezium use for dates and times, in any format."""

import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from worker.records.recoded import Recoded
from worker.records.types import DATE, TIMESTAMP, TIMESTAMP_NTZ, DataType
from worker.records.values import Typed, Value

# What Debezium writes for PostgreSQL's `infinity` and `-infinity` in milliseconds, and in microseconds.
_INFINITIES = {9_223_372_036_825_200_000: 2**63 - 1, -9_223_372_036_832_400_000: -(2**63)}
_ISO_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}(T|$)")


class TimeUnit(NamedTuple):
    """The unit of an integer that holds a time: `own` of them equal `spark` days or microseconds in Spark."""

    type: DataType
    spark: int = 1
    own: int = 1

    def read(self, raw: Value) -> Recoded:
        """Returns the date or time for an integer, which `raw` holds as a record value."""
        return Recoded(self.type, _bare(raw) * self.spark // self.own, raw)

    def integer_for(self, time: Typed) -> int:
        """Returns the integer for a date or time. Nanoseconds that no step has changed are kept."""
        if self.own > 1 and isinstance(time, Recoded) and _bare(time.raw) // self.own == time.value:
            return _bare(time.raw)
        if self.own == self.spark and not time.value % 1000 and time.value // 1000 in _INFINITIES:
            return _INFINITIES[time.value // 1000]
        return int(time.value * self.own // self.spark)


def _bare(raw: Value) -> int:
    return int(raw.value if isinstance(raw, Typed) else raw)


# The units by Connect's names. In Connect's JSON, a computed value gets the first name that has its type.
TIME_UNITS = {
    "org.apache.kafka.connect.data.Date": TimeUnit(DATE),
    "org.apache.kafka.connect.data.Timestamp": TimeUnit(TIMESTAMP, 1000),
    "io.debezium.time.Date": TimeUnit(DATE),
    "io.debezium.time.MicroTimestamp": TimeUnit(TIMESTAMP_NTZ),
    "io.debezium.time.Timestamp": TimeUnit(TIMESTAMP_NTZ, 1000),
    "io.debezium.time.NanoTimestamp": TimeUnit(TIMESTAMP_NTZ, own=1000),
}


def time_unit(name: object, bits: int) -> TimeUnit | None:
    """Returns the unit of this name, if the integer's width suits it: 32 bits for a date, 64 for a time."""
    unit = TIME_UNITS.get(name) if isinstance(name, str) else None
    return unit if unit and bits == (32 if unit.type is DATE else 64) else None


def raw_times(text: str) -> set[int]:
    """The integers that stand for a date or time in each unit. There are none for any other text."""
    if not _ISO_DATE.match(text):
        return set()
    try:
        since = datetime.fromisoformat(text)
    except ValueError:
        return set()
    elapsed = since - datetime(1970, 1, 1, tzinfo=since.tzinfo and UTC)
    if "T" not in text:
        return {elapsed.days}
    micros = elapsed // timedelta(microseconds=1)
    units = [unit for unit in TIME_UNITS.values() if unit.type is not DATE and not micros % unit.spark]
    return {micros * unit.own // unit.spark for unit in units}
