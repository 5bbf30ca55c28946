"""`unwrap: debezium`: takes the row out of a change event, erases on a delete, and skips heartbeats."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Literal

from pydantic import Field

from worker.formats.unavailable import PLACEHOLDER
from worker.operations.declaration import StepContext
from worker.operations.effects import Effects, Envelope, Verdict
from worker.operations.gates import ChangeEventGate
from worker.operations.misses import connect_payload
from worker.operations.moves import Move
from worker.operations.operation import Operation
from worker.operations.options import Flag, Options
from worker.operations.scope import Scope
from worker.operations.shape_errors import way_out
from worker.records.errors import RecordError
from worker.records.names import fold
from worker.records.paths import MISSING, RECORD, FieldPath
from worker.records.values import Record, Typed, Value
from worker.tables.matching import match_key
from worker.tables.topic import unwrapped_key

_OP, _AFTER, _BEFORE = (FieldPath((name,)) for name in ("op", "after", "before"))
_FIELDS = ("before", "after", "source", "transaction", "op", "ts_ms", "ts_us", "ts_ns", "updateDescription")
_SIGNS = ("before", "after", "source", "message")
_ROW_OPS = ("u", "c", "r")
# The fields that tell each message without an `op`: a transaction's marker, and two kinds of schema change.
_NOTICES = (("status", "id", "event_count"), ("source", "ddl"), ("source", "tableChanges"))
_HEARTBEAT = {"ts_ms"}
_ENVELOPE = Envelope(_FIELDS, sensed=tuple(dict.fromkeys(chain(_SIGNS, _HEARTBEAT, *_NOTICES))))


class DebeziumOptions(Options):
    full_rows: Flag = Field(
        default=False,
        description="the database logs every column of a deleted row, so a key may use any of them",
    )
    unavailable: Literal["fail", "pass"] = Field(
        default="fail",
        description="`pass` publishes Debezium's placeholder for an unchanged large value, untouched",
    )
    placeholder: str = Field(
        default=PLACEHOLDER,
        pattern=r"^[ -~]+$",
        description="the connector's `unavailable.value.placeholder`, in ASCII",
    )


class DeleteEvent(ChangeEventGate):
    """Stops the event of a deleted row."""

    text = "delete if it is Debezium's delete event"

    def __init__(self, options: DebeziumOptions, context: StepContext) -> None:
        self.step = context.step
        self._has_full_rows = options.full_rows
        self.passes_placeholders = options.unavailable == "pass"
        self.placeholder = options.placeholder
        self.effects = Effects(uses=(_OP,), envelope=_ENVELOPE, stops=Verdict.DELETED)

    def condition(self, record: Record, scope: Scope) -> Value:
        if record.get("op") != "d":
            return False
        if not _has_envelope(record):
            raise _no_event(record)
        return True

    def check_key(self, record: Record, scope: Scope, reads: Sequence[FieldPath]) -> None:
        """Refuses a key from columns that a database may not log for a delete, and Debezium makes up."""
        if not (self._has_full_rows and isinstance(record.get("before"), dict)):
            _check_logged(_columns(reads, record), record, scope)

    def as_delete(self, record: Record, scope: Scope, reads: Sequence[FieldPath]) -> Record | None:
        if record.get("op") != "u" or not isinstance(record.get("after"), dict):
            return None
        if isinstance(record.get("before"), dict):  # An update has the whole earlier row, or none of it.
            return record | {"op": "d"}
        _check_logged(_columns(reads, record), record, scope)
        return None  # A change of the primary key comes as a delete and an insert.


def _columns(reads: Sequence[FieldPath], event: Record) -> list[str]:
    """The columns that a key is computed from. One that reads the whole row takes them all."""
    if any(map(_BEFORE.lies_in, reads)):
        row = event.get("before") or event.get("after")
        return sorted(row) if isinstance(row, dict) else []
    return sorted({path.names[1] for path in reads if path.lies_in(_BEFORE) and path.names[1:]})


class ChangedRow(Operation):
    """Makes the row the record. It meets a delete only where the key of its tombstone is computed."""

    text = "unwrap the row of Debezium's event"
    effects = Effects(
        uses=(_OP,),
        moves=(Move(_AFTER, RECORD), Move(_BEFORE, RECORD)),
        envelope=_ENVELOPE,
        stops=Verdict.SKIPPED,
    )

    def __init__(self, context: StepContext) -> None:
        self.step = context.step
        self._compacted = context.compacted

    def apply(self, record: Record, scope: Scope) -> Record | Verdict:
        op = record.get("op")
        if op in _ROW_OPS and isinstance(row := record.get("after"), dict):
            return row
        if op is None:
            if record.keys() == _HEARTBEAT or any(
                all(map(record.__contains__, notice_fields)) for notice_fields in _NOTICES
            ):
                return Verdict.SKIPPED
            raise _no_event(record)
        if op in ("t", "m") and not _has_envelope(record):
            raise _no_event(record)
        if op == "t" and self._compacted:
            raise RecordError(
                "TRUNCATED",
                "the table was truncated, and the event does not say which keys to erase from a compacted "
                "output; empty that topic, or have the table's rows deleted instead",
            )
        if op in ("t", "m"):
            return Verdict.SKIPPED
        if scope.is_known(op) and op not in (*_ROW_OPS, "d"):
            raise _no_event(record)
        side = _BEFORE if op == "d" else _AFTER
        row = record.get(side.names[0], MISSING)
        if isinstance(row, dict):
            return row
        if op == "d" and row in (None, MISSING):
            return {}
        if not scope.is_known(op) and row in (None, MISSING):
            return Verdict.SKIPPED  # It stands for the events without a row.
        if op == "u" and record.get("after", MISSING) is None:
            return Verdict.SKIPPED  # MongoDB's document was deleted before the connector could read it.
        advice = way_out(record, side, True)
        raise RecordError("NOT_A_CHANGE_EVENT", f"the event's {side} is not an object{advice}")


def _has_envelope(record: Record) -> bool:
    """Whether a record is a change event, and not a flattened row with a column named `op`."""
    return not record.keys().isdisjoint(_SIGNS) or record.keys() <= {"op", *_HEARTBEAT}


def _no_event(record: Record) -> RecordError:
    if connect_payload(record) is not None:
        advice = "it lies inside Kafka Connect's envelope, so set the input's format: connect-json"
    else:
        advice = "if the connector flattens rows, as ExtractNewRecordState does, remove this step"
    return RecordError("NOT_A_CHANGE_EVENT", f"the record is not one of Debezium's events; {advice}")


def _check_logged(columns: Sequence[str], event: Record, scope: Scope) -> None:
    """Raises RecordError unless the message's key has these columns, which every database logs."""
    logged = _key_columns(event, scope)
    if not (others := [name for name in columns if fold(name, False) not in logged]):
        return
    cure = "compute it from the primary key" if logged else "set input.key_format if the key has a schema"
    raise RecordError(
        "DELETE_WITHOUT_KEY",
        f"the key that the row had is computed from {', '.join(others)}, which the message's key does not "
        f"name and the database may not have logged; {cure}, or compute it from _kafka.key, or log whole "
        "rows (REPLICA IDENTITY FULL) and write unwrap: {debezium: {full_rows: true}}",
    )


def _key_columns(event: Record, scope: Scope) -> set[str]:
    is_delete = event.get("op") == "d"
    row = event.get("before" if is_delete else "after")
    with suppress(RecordError):
        if not isinstance(row, dict) or (key := unwrapped_key(scope.metadata(("key",)))) is None:
            return set()
        if isinstance(key, dict):
            is_mongodb = key.keys() == {"id"} and "_id" in row and "id" not in row
            return {"_id"} if is_mongodb else {fold(name, False) for name in key}
        # A key of one bare value stands for the column that has it. In a delete, a filler may have it too.
        plain = {name: value for name, value in row.items() if isinstance(value, str | int | Typed)}
        names = {fold(name, False) for name, value in plain.items() if match_key(value) == match_key(key)}
        return set() if is_delete and len(names) > 1 else names
    return set()
