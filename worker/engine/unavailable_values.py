"""Keeps steps and outputs from taking Debezium's placeholder for an unchanged large value as data.

A reader builds only the fields that steps touch, so the messages' bytes are searched. Each column that holds
the placeholder is then followed through the plan, to the steps and outputs that it would meet.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache

from worker.engine.batch import Batch
from worker.engine.codecs import Codecs
from worker.engine.stages import BatchProgress, Guard, Records
from worker.formats.unavailable import PLACEHOLDER, UnavailableValue
from worker.operations.near_misses import ROWS
from worker.operations.operation import Operation
from worker.operations.scope import Scope
from worker.planning.plan import Branch, Plan
from worker.records.errors import RecordError
from worker.records.paths import MISSING, FieldPath, finder
from worker.records.values import Record, Value

# A step or an output, and the field to keep out of its sight. Without one, the record fails there.
Meeting = tuple[Operation | Branch, str | None]

_CURES = (
    "remove the column before anything reads it, or have the database log whole rows (REPLICA IDENTITY "
    "FULL), or use Debezium's ReselectColumnsPostProcessor"
)
_PASSING = "; to publish the placeholder untouched, write unwrap: {debezium: {unavailable: pass}}"


class PlaceholderSearch:
    """Finds the placeholders in a plan's change events."""

    def __init__(self, plan: Plan) -> None:
        self._case_sensitive = plan.pipeline.case_sensitive
        self._branches = [
            branch for branch in plan.branches if branch.change_events or _names_a_column(branch)
        ]
        texts = {gate.placeholder for branch in self._branches for gate in branch.change_events}
        self._forms = [*map(UnavailableValue, sorted(texts or {PLACEHOLDER}))]
        self._meetings = lru_cache(1024)(self._all_meetings)

    def guard(self, batch: Batch, codecs: Codecs, progress: BatchProgress) -> None:
        """Puts a guard before each step and output that one of the batch's placeholders may reach."""
        if not (self._branches and self._may_be_in(b"".join(filter(None, batch.values)))):
            return
        guards: dict[Operation | Branch, _PlaceholderGuard] = {}
        for row, data in enumerate(batch.values):
            if not (data and progress.is_live(row) and self._may_be_in(data)):
                continue
            try:
                record = codecs.decode(data, batch.keys[row], batch.headers[row])[0]
                for path in (path for forms in self._forms for path in forms.columns(record)):
                    for place, field in self._meetings(path):
                        guards.setdefault(place, _PlaceholderGuard(place)).add(row, path.names[-1], field)
            except Exception as error:
                progress.fail(row, "decode", error)
        progress.guards.update(guards.items())

    def _may_be_in(self, data: bytes) -> bool:
        return any(forms.may_be_in(data) for forms in self._forms)

    def _all_meetings(self, path: FieldPath) -> list[Meeting]:
        return [meeting for branch in self._branches for meeting in self._follow(path, branch)]

    def _follow(self, path: FieldPath, branch: Branch) -> Iterator[Meeting]:
        if any(map(path.overlaps, branch.input_reads)):
            yield branch, None
        passes = any(gate.passes_placeholders for gate in branch.change_events)
        paths = [path]
        for operation in branch.chain:
            later: list[FieldPath] = []
            for place in paths:
                if _computes_with(operation, place):
                    rewrites = operation.effects.computes(place)
                    yield operation, place.names[0] if passes and rewrites and len(place.names) == 1 else None
                    later.append(place)
                else:
                    later += self._places_after(operation, place)
            paths = list(dict.fromkeys(later))
        reads = [read for formula in branch.formulas for read in formula.reads]
        for place in paths:
            # In an event that nothing unwraps, the placeholder still means what Debezium meant by it.
            may_leave = passes or (not branch.change_events and _is_in_row(place))
            if not may_leave or any(map(place.overlaps, reads)):
                yield branch, None

    def _places_after(self, operation: Operation, path: FieldPath) -> list[FieldPath]:
        """Empty once the field is gone."""
        effects = operation.effects
        for move in effects.usual_moves:
            if move.old.covers(path, self._case_sensitive) and (moved := move.after(path)):
                return [*(FieldPath(place.names) for place in moved), *([path] if effects.when else ())]
        if effects.only_removes:
            record: Value = PLACEHOLDER
            for name in reversed(path.names):
                record = {name: record}
            with suppress(RecordError):
                if finder(path.parts, True)(operation.apply(record, _NoMessage())) is MISSING:
                    return []
        return [] if effects.unwraps else [path]


def _names_a_column(branch: Branch) -> bool:
    """Whether a branch takes a change event's row or columns by their paths, as `after.email`."""
    fields = [field for operation in branch.chain for field in operation.effects.sources]
    fields += [field for formula in branch.formulas for field in formula.reads]
    return any(name in ROWS for field in fields for name in field.names)


def _is_in_row(path: FieldPath) -> bool:
    return any(name in ROWS for name in path.names[:-1])


def _computes_with(operation: Operation, path: FieldPath) -> bool:
    """Whether an operation reads the field's value. `after IS NOT NULL`, on the whole row, does not."""
    effects = operation.effects
    if effects.rewrites and effects.rewrites.matches_path(path):
        return True
    used = effects.sources if effects.multiplies else effects.named_reads
    writes = effects.writes or effects.rewrites
    return any(field.overlaps(path) if writes else field.lies_in(path) for field in used)


class _NoMessage(Scope):
    def metadata(self, names: tuple[str, ...]) -> Value:
        return None


class _PlaceholderGuard(Guard):
    """Fails the rows whose placeholder reaches one step or output, or takes it past the step."""

    def __init__(self, place: Operation | Branch) -> None:
        self._step = f"{place.output.topic} encode" if isinstance(place, Branch) else place.step
        self._failing: dict[int, list[str]] = {}
        self._passing: dict[int, list[str]] = {}
        self._originals: dict[int, Record] = {}

    def add(self, row: int, column: str, field: str | None) -> None:
        if field is None:
            self._failing.setdefault(row, []).append(column)
        else:
            self._passing.setdefault(row, []).append(field)

    def before(self, incoming: Records, progress: BatchProgress) -> Records:
        records = []
        for record, scope in zip(incoming.records, incoming.scopes, strict=True):
            if columns := self._failing.get(scope.row):
                progress.fail(scope.row, self._step, _unavailable(columns))
            if fields := self._passing.get(scope.row):
                self._originals[id(scope)], record = record, record.copy()
                for field in fields:
                    record.pop(field, None)
            records.append(record)
        return Records(records, incoming.scopes, incoming.stopped)

    def after(self, passed: Records) -> Records:
        records = []
        for record, scope in zip(passed.records, passed.scopes, strict=True):
            if original := self._originals.pop(id(scope), None):
                record = record | {
                    name: original[name] for name in self._passing[scope.row] if name in original
                }
                record = {name: record[name] for name in original if name in record} | record
            records.append(record)
        return Records(records, passed.scopes, passed.stopped)


def _unavailable(columns: list[str]) -> RecordError:
    names = ", ".join(dict.fromkeys(columns))
    problem = f"the event has Debezium's placeholder in {names}, for a large value that did not change"
    return RecordError("VALUE_UNAVAILABLE", f"{problem}; {_CURES}{_PASSING}")
