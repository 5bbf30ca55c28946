"""The `lookup` step: adds a row from a file, a topic, a database or an HTTP API to each record."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

from worker.operations.declaration import Example, Processor, StepContext
from worker.operations.effects import Effects, Verdict
from worker.operations.formula import Formula
from worker.operations.operation import Operation
from worker.operations.options import duration_text
from worker.operations.scope import Scope
from worker.processors.lookup_compiled import Enricher, Fetch, KeyValues, RowFinder
from worker.processors.lookup_keys import as_json, as_milliseconds
from worker.processors.lookup_options import LookupOptions
from worker.records.editing import (
    Assumes,
    Calling,
    Creates,
    Put,
    RecordFunction,
    Remove,
    edit_at,
    in_common_parent,
)
from worker.records.errors import RecordError
from worker.records.paths import MISSING, FieldPath, finder
from worker.records.values import Record
from worker.tables.table import UnreachableTable


class Lookup(Operation):
    """Puts a table's row into the record."""

    def __init__(self, options: LookupOptions, context: StepContext, matches: list[Formula]) -> None:
        source = options.source(context.dialect)
        unopened = UnreachableTable(source.name, source.layout, f"table {source.name} is not open")
        self._fetch = Fetch(context.tables.table(source) if context.tables else unopened)
        last_part = as_json if options.post else as_milliseconds if options.as_of else None
        evaluations = [match.evaluation for match in matches]
        self._finder = RowFinder(self._fetch, evaluations, last_part(context.dialect) if last_part else None)
        self._put = partial(edit_at, options.into.parts, context.case_sensitive, Put(), Creates.MISSING)
        self._enricher = Enricher(self._finder, self._put(Assumes.NOTHING), self._without_row)
        self._missing = options.missing
        # A remembered miss must be newer than the end of the wait.
        self._wait_seconds = options.wait and options.wait / 1000 + self._fetch.table.miss_seconds
        self._clear = _clearer(options.into, options.into, context)
        self.step = context.step
        name = self._fetch.table.name
        asked = f"{options.post} to {name}" if options.post else f"{', '.join(options.match)} in {name}"
        self.rules = (context.rule(asked),)
        asked += f" as of {options.as_of}" if options.as_of else ""
        self.text = f"{'post' if options.post else 'look up'} {asked}, into {options.into}"
        if options.wait:
            self.text += f", waiting up to {duration_text(options.wait)}"
        if options.missing != "keep":
            self.text += f", or {options.missing}"
        self.effects = Effects(
            formulas=tuple(matches),
            writes=(options.into,),
            creates=Creates.MISSING,
            stops=Verdict.DROPPED if options.missing == "drop" else None,
            tables=(source,),
        )

    @property
    def needs_whole_batch(self) -> bool:
        return not self._fetch.table.is_in_memory

    def prepare(self, records: Sequence[Record], scopes: Sequence[Scope]) -> None:
        self._finder.prepare(records, scopes)
        self._note_rows()

    def _note_rows(self) -> None:
        [rule] = self.rules
        rule.matched = rule.matched or self._fetch.has_found_rows()

    def apply(self, record: Record, scope: Scope) -> Record | Verdict:
        return self._enricher.apply(record, scope)

    def shortcut(self, assumes: Assumes) -> RecordFunction:
        return Enricher(self._finder, self._put(assumes), self._without_row)

    def _without_row(self, record: Record, scope: Scope) -> Record | Verdict:
        self._hold_if_early(scope)
        return self._after_miss(self._clear(record))

    def _hold_if_early(self, scope: Scope) -> None:
        if self._wait_seconds and (seconds := scope.seconds_left(self._wait_seconds)) > 0:
            self._fetch.hold(seconds)

    def _after_miss(self, record: Record) -> Record | Verdict:
        if self._missing == "fail":
            raise RecordError("LOOKUP_MISSING", f"table {self._fetch.table.name} has no row for the record")
        return self.effects.stops or record


class ElementLookup(Lookup):
    """A lookup that reads `_parent` or `_value`, and so has a key for each object that gets a row."""

    def __init__(self, options: LookupOptions, context: StepContext, matches: list[Formula]) -> None:
        super().__init__(options, context, matches)
        name = FieldPath(options.into.parts[len(options.into.parent.parts) :])
        self._put_in = edit_at(name.parts, context.case_sensitive, Put(), Creates.MISSING, Assumes.NOTHING)
        self._clear_in = _clearer(name, options.into, context)
        self._find = finder(name.parts, context.case_sensitive)
        self._in_each_parent: Callable[[Record, Callable[[Record], Record]], Record] = in_common_parent(
            [options.into], context.case_sensitive, lambda _: lambda parent, change: change(parent)
        ).apply

    def prepare(self, records: Sequence[Record], scopes: Sequence[Scope]) -> None:
        keys = []

        def note_key(parent: Record) -> Record:
            keys.append(self._key_in(parent, record, scope))
            return parent

        for record, scope in zip(records, scopes, strict=True):  # noqa: B007
            try:
                self._in_each_parent(record, note_key)
            except Exception:
                continue
        self._fetch.ask(keys)
        self._note_rows()

    def apply(self, record: Record, scope: Scope) -> Record | Verdict:
        has_miss = False

        def enrich(parent: Record) -> Record:
            nonlocal has_miss
            if scope.exists(row := scope.compute(self._fetch, *self._key_in(parent, record, scope))):
                return cast(Record, self._put_in.apply(parent, row))
            self._hold_if_early(scope)
            has_miss = True
            return self._clear_in(parent)

        enriched = self._in_each_parent(record, enrich)
        return self._after_miss(enriched) if has_miss else enriched

    def shortcut(self, assumes: Assumes) -> RecordFunction:
        return Calling(self.apply)

    def _key_in(self, parent: Record, record: Record, scope: Scope) -> KeyValues:
        current = self._find(parent)
        return self._finder.key_values(record, scope, None if current is MISSING else current, parent)


def _clearer(path: FieldPath, into: FieldPath, context: StepContext) -> Callable[[Record], Record]:
    """Removes the producer's value at `into`, which would pass for a row. `path` leads there."""
    if _is_set_by_pipeline(into, context):
        return lambda record: record
    # An array's element becomes null, or the next one would take its place.
    change = Put() if isinstance(path.parts[-1], int) else Remove()
    remove = edit_at(path.parts, context.case_sensitive, change, Creates.NOTHING, Assumes.NOTHING)
    return lambda record: cast(Record, remove.apply(record, None))


def _is_set_by_pipeline(field: FieldPath, context: StepContext) -> bool:
    """Whether a step above always replaces the producer's value, with a default or another table's row."""
    folded = field.folded(context.case_sensitive)
    for effects in reversed(context.above):
        if any(field.overlaps(move.new) for move in effects.moves):
            return False
        for written in filter(field.overlaps, effects.writes):
            is_always_set = effects.creates and not (effects.uses or effects.when)
            if is_always_set and written.folded(context.case_sensitive) == folded:
                return True
            if len(written.parts) < len(field.parts):
                return False
    return False


def _build(options: LookupOptions, context: StepContext) -> list[Operation]:
    matches = [Formula(text, context.dialect, target=options.into) for text in options.expressions]
    roots = {names[0].lower() for match in matches for names in match.expression.references}
    return [(ElementLookup if roots & {"_parent", "_value"} else Lookup)(options, context, matches)]


LOOKUP = Processor(
    name="lookup",
    summary="Adds the matching row of a table: a file, a topic, PostgreSQL, Redis or an HTTP API.",
    details="""
Give `file` and `by`, or `topic`, or `connection` with `table`, `key` or `path`. A file or topic is loaded
before the first record, and kept up to date. A server is asked once for each batch. CSV cells are text
unless `types` says otherwise. The row is put at `into` as `field_adder` would put it, and a miss
removes what the producer put there. If `match` reads `_parent`, each object that `into` leads to gets its
own row. `wait` holds a record for a row that is late, `as_of` gives a topic's row as it was at some time,
and `post` sends a value to an HTTP API.

The example's `sites.csv` has the columns `id`, `city` and `country`. [Enriching](../enriching.md) has
the details.
""",
    options=LookupOptions,
    example=Example(
        step="lookup: {file: sites.csv, by: id, match: site_id, into: site, fields: [city, country]}",
        before='{"site_id":"007"}',
        after='{"site_id":"007","site":{"city":"Bergen","country":"NO"}}',
    ),
    build=_build,
    expression_keys=("match", "as_of", "post"),
    data_keys=("types",),
)
