"""The options of `from_json` and `to_json`."""

from worker.records.types import STRING, MapType
from worker.sql.calendar.zones import Zone, zone_named
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.errors import ExpressionError

_SHARED = ("dateFormat", "timestampFormat", "timestampNTZFormat", "timeZone")


class JsonOptions:
    """An unknown option is refused, where Spark ignores it, since it may be one that Spark obeys."""

    def __init__(self, call: Call, options: Code | None, *supported: str) -> None:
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
