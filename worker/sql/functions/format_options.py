"""The options of the functions that read and write JSON, CSV and XML."""

import re
from collections.abc import Callable
from typing import Any

from worker.records.types import DATE, STRING, TIMESTAMP, TIMESTAMP_NTZ, DataType, MapType, StructType
from worker.sql.calendar import parsing, text
from worker.sql.calendar.days import DAY
from worker.sql.calendar.formatting import formatter
from worker.sql.calendar.zones import UTC, Zone, zone_named
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.errors import ExpressionError
from worker.sql.json_text import leaf_text

_PATTERNS: dict[DataType, str] = {
    DATE: "dateFormat",
    TIMESTAMP: "timestampFormat",
    TIMESTAMP_NTZ: "timestampNTZFormat",
}
_SHARED = (*_PATTERNS.values(), "timeZone")
_ZONE_AFTER_TIME = re.compile(r":[0-9.]*+\s*+[^0-9:\s]")


class FormatOptions:
    """An unknown option is refused, where Spark ignores it, since it may be one that Spark obeys."""

    def __init__(self, call: Call, options: Code | None, *supported: str) -> None:
        self._function = call.name
        self._given: dict[str, str] = {}
        if options is not None:
            if (
                options.type != MapType(STRING, STRING)
                or options.value is None
                or None in options.value.values()
            ):
                raise ExpressionError("INVALID_OPTIONS", f"'{call.name}' needs a map() of strings as options")
            self._given = {name.lower(): value for name, value in options.value.items()}
        known = sorted((*_SHARED, *supported))
        if unknown := sorted(self._given.keys() - set(map(str.lower, known))):
            message = f"'{call.name}' does not support the option '{unknown[0]}'; it has {', '.join(known)}"
            raise ExpressionError("UNSUPPORTED_FEATURE.JSON_OPTION", message)
        self.zone: Zone = zone_named(self.text("timeZone") or call.dialect.timezone)

    def text(self, name: str) -> str | None:
        return self._given.get(name.lower())

    def flag(self, name: str, default: bool = False) -> bool:
        written = self._given.get(name.lower(), str(default)).lower()
        if written not in ("true", "false"):
            raise ExpressionError("INVALID_OPTIONS", f"the option {name} must be 'true' or 'false'")
        return written == "true"

    def or_default(self, name: str, default: str) -> str:
        return self._given.get(name.lower(), default)

    def fails_fast(self) -> bool:
        mode = (self.text("mode") or "PERMISSIVE").upper()
        if mode not in ("PERMISSIVE", "FAILFAST"):
            message = f"'{self._function}' has the modes PERMISSIVE and FAILFAST"
            raise ExpressionError("PARSE_MODE_UNSUPPORTED", message)
        return mode == "FAILFAST"

    def corrupt_index(self, schema: DataType) -> int | None:
        """The position of the field that gets the text if it does not fit the schema."""
        wanted = self.text("columnNameOfCorruptRecord") or "_corrupt_record"
        for index, (name, kind) in enumerate(schema.fields if isinstance(schema, StructType) else ()):
            if name == wanted:
                if kind is not STRING:
                    message = "the field for a corrupt record must be a STRING"
                    raise ExpressionError("INVALID_CORRUPT_RECORD_TYPE", message)
                return index
        return None

    def time_reader(self, kind: DataType) -> Callable[[str], int | None]:
        """Reads a DATE or either kind of timestamp, by the pattern that is given for it or as a cast does."""
        pattern = self.text(_PATTERNS[kind])
        zone = self.zone if kind is TIMESTAMP else UTC
        if not pattern:
            if kind is TIMESTAMP:
                return lambda written: text.parse_timestamp(written, zone)
            return text.parse_date if kind is DATE else _local_timestamp
        read, unit = parsing.parser(pattern), DAY if kind is DATE else 1
        return lambda written: None if (instant := read(written, zone)) is None else instant // unit

    def leaf_writer(self, kind: DataType) -> Callable[[Any], str]:
        """Writes a value as Spark does in JSON, but without quotes."""
        zone = self.zone if kind is TIMESTAMP else UTC
        if kind in _PATTERNS and (pattern := self.text(_PATTERNS[kind])):
            write, unit = formatter(pattern), DAY if kind is DATE else 1
            return lambda time: write(time * unit, zone)
        if kind in (TIMESTAMP, TIMESTAMP_NTZ):
            return lambda time: text.timestamp_json(time, zone if kind is TIMESTAMP else None, micros=False)
        return lambda value: leaf_text(kind, value)


def _local_timestamp(written: str) -> int | None:
    return None if _ZONE_AFTER_TIME.search(written) else text.parse_timestamp_ntz(written)
