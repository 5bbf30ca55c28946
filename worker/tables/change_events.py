"""Reads the rows of a lookup's topic out of Debezium's change events."""

from collections.abc import Callable

from worker.formats.unavailable import PLACEHOLDER, UnavailableValue
from worker.records.errors import RecordError
from worker.records.values import Record, Value
from worker.tables.layout import BadRow

_PLACEHOLDER = UnavailableValue(PLACEHOLDER)
_UNAVAILABLE = RecordError(
    "LOOKUP_ROW",
    "the row has Debezium's placeholder for a large value that did not change, and the topic no longer "
    "has that value; leave its column out of `fields`, or log whole rows (REPLICA IDENTITY FULL)",
)


def is_truncate(event: Value) -> bool:
    return isinstance(event, dict) and event.get("op") == "t" and "source" in event


def changed_row(event: Value) -> Record | None:
    """Returns the row as an event leaves it, or None if the event deletes it. Raises BadRow."""
    if isinstance(event, dict):
        if event.get("op") == "d":
            return None
        if event.get("op") in ("c", "r", "u") and isinstance(row := event.get("after"), dict):
            return row
        if event.keys() == {"schema", "payload"}:
            raise BadRow("the event lies inside Kafka Connect's envelope, so set format: connect-json")
    raise BadRow("the message is not one of Debezium's events with a row")


def whole_row(row: Record, shaped: Callable[[Value], Value], earlier: Callable[[], Value]) -> Value:
    """Shapes a row, and takes each value that an update left out from the row's earlier version.

    Returns a RecordError in place of the row if the lookup wants such a value and nothing has it.
    """
    columns = _PLACEHOLDER.columns({"after": row})
    if not (left_out := [path.names[1] for path in columns if len(path.names) == 2]):
        return shaped(row)
    new, old = shaped(row | dict.fromkeys(left_out)), earlier()
    if not (wanted := [name for name in left_out if name in new]):
        return new
    if not (isinstance(old, dict) and all(name in old for name in wanted)):
        return _UNAVAILABLE
    return new | {name: old[name] for name in wanted}
