"""Debezium's change events, and the other messages that it writes beside them."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

from worker.formats.json import decode_value
from worker.processors.declaration import StepContext
from worker.processors.effects import Effects, Move, Verdict
from worker.processors.misses import connect_payload
from worker.processors.operation import Gate, Operation, Scope
from worker.processors.wrong_shapes import way_out
from worker.records.errors import RecordError
from worker.records.names import fold
from worker.records.paths import MISSING, RECORD, FieldPath, finder
from worker.records.values import Record, Spelled, Typed, Value, parse_double

_OP, _AFTER, _BEFORE = (FieldPath((name,)) for name in ("op", "after", "before"))
_ENVELOPE = ("before", "after", "source", "transaction", "op", "ts_ms", "ts_us", "ts_ns", "updateDescription")
_SIGNS = ("before", "after", "source", "message")
_ROW_OPS = ("u", "c", "r")
# The fields that tell each message without an `op`: a transaction's marker, and two kinds of schema change.
_NOTICES = (("status", "id", "event_count"), ("source", "ddl"), ("source", "tableChanges"))
_HEARTBEAT = {"ts_ms"}
_SENSED = tuple(dict.fromkeys(chain(_SIGNS, _HEARTBEAT, *_NOTICES)))


class DeleteEvent(Gate):
    """Stops the event of a deleted row."""

    text = "delete if it is Debezium's delete event"
    effects = Effects(uses=(_OP,), senses=_SENSED, stops=Verdict.DELETED, is_rule=False)

    def __init__(self, context: StepContext) -> None:
        self.step = context.step

    def condition(self, record: Record, scope: Scope) -> Value:
        if record.get("op") != "d":
            return False
        if not _has_envelope(record):
            raise _no_event(record)
        return True

    def check_key(self, record: Record, scope: Scope, reads: Sequence[FieldPath]) -> None:
        """A database may log only a deleted row's primary key. Debezium fills the rest with blanks."""
        before, primary = record.get("before"), _primary_key(scope)
        columns = {path.names[1] for path in reads if path.lies_in(_BEFORE) and path.names[1:]}
        others = [name for name in sorted(columns) if fold(name, False) not in primary]
        values = [value for name in others if (value := finder((name,), False)(before)) is not MISSING]
        if values and all(_is_blank(value, zero=bool(primary)) for value in values):
            raise RecordError(
                "DELETE_WITHOUT_KEY",
                f"the key is computed from {', '.join(others)}, which the delete event leaves blank; compute "
                "it from the primary key, or have the database log whole rows (REPLICA IDENTITY FULL)",
            )


class ChangedRow(Operation):
    """Makes the row the record. It meets a delete only where the key of its tombstone is computed."""

    text = "unwrap the row of Debezium's event"
    effects = Effects(
        uses=(_OP,),
        senses=_SENSED,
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
            if record.keys() == _HEARTBEAT or any(all(map(record.__contains__, each)) for each in _NOTICES):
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
        advice = way_out(record, side, True)
        raise RecordError("NOT_A_CHANGE_EVENT", f"the event's {side} is not an object{advice}")


def _has_envelope(record: Record) -> bool:
    """A flattened row may have a column named `op`."""
    return not record.keys().isdisjoint(_SIGNS) or record.keys() <= {"op", *_HEARTBEAT}


def _no_event(record: Record) -> RecordError:
    if connect_payload(record) is not None:
        advice = "it lies inside Kafka Connect's envelope, so set the input's format: connect-json"
    else:
        advice = "if the connector flattens rows, as ExtractNewRecordState does, remove this step"
    return RecordError("NOT_A_CHANGE_EVENT", f"the record is not one of Debezium's events; {advice}")


def _primary_key(scope: Scope) -> set[str]:
    """The columns that the message's key names, if it can be read."""
    with suppress(RecordError):
        key = scope.metadata(("key",))
        if isinstance(key := decode_value(key.encode()) if isinstance(key, str) else key, dict):
            return {fold(name, False) for name in connect_payload(key) or key}
    return set()


def _is_blank(value: Value, *, zero: bool) -> bool:
    if isinstance(value, Typed):
        value = value.value
    elif isinstance(value, Spelled):
        value = parse_double(value)
    return value is None or value == "" or (zero and not value)
