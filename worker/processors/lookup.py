from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

from worker.processors.declaration import Example, Processor, StepContext
from worker.processors.effects import Effects, Verdict
from worker.processors.formula import Formula
from worker.processors.lookup_options import LookupOptions
from worker.processors.operation import Calculation, Operation, Scope, TypedFunction
from worker.records.editing import Assumes, Creates, Put, edit_at, in_common_parent
from worker.records.errors import RecordError
from worker.records.paths import MISSING, FieldPath, finder
from worker.records.types import ArrayType, DataType
from worker.records.values import Record, Value
from worker.tables.matching import Key, as_key
from worker.tables.row_types import fitted
from worker.tables.table import Table, UnreachableTable

_KEY_IS_ARRAY = (
    "`match` gives an array, and not one key; to look up each element, put `into` inside the array and "
    "read the key from _parent, as in `match: _parent.sku, into: lines.item`"
)

# What the expressions of `match` give: a value for each column of the key.
KeyValues: TypeAlias = tuple[Value, ...]


def _key(values: KeyValues) -> Key | None:
    """None if it can have no row."""
    value = values[0]
    if len(values) == 1 and (type(value) is str or type(value) is int):
        return value
    if any(each is None or isinstance(each, list) for each in values):
        return None
    return as_key(value if len(values) == 1 else values)


class Fetch:
    """The computation from a key to its row, or to None. It answers from what the batch has asked for."""

    spends = False

    def __init__(self, table: Table) -> None:
        self.table = table
        self.text = f"row of {table.name}"
        self._answers: dict[Key | None, Record | RecordError | None] = {}

    def ask(self, batch: Iterable[KeyValues]) -> Iterable[Record | RecordError | None]:
        """Gives each one's answer."""
        self._answers = answers = dict.fromkeys(asked := [*map(_key, batch)])
        if keys := [key for key in answers if key is not None]:
            answers.update(self.table.get_many(keys).items())
        return map(answers.get, asked)

    def evaluate(self, *values: Value) -> Record | None:
        if (key := _key(values)) is None:
            if any(isinstance(each, list) for each in values):
                raise RecordError("LOOKUP_KEY", _KEY_IS_ARRAY)
            row = None
        else:
            row = self._answers[key] if key in self._answers else self.table.get_many([key]).get(key)
        if row is None:
            self.table.misses += 1
        elif isinstance(row, RecordError):
            raise RecordError(row.code, row.message)  # A cached one would collect tracebacks.
        else:
            self.table.hits += 1
        return row

    def result_type(self, types: tuple[DataType, ...], nulls: tuple[bool, ...]) -> tuple[DataType, bool]:
        if any(isinstance(kind, ArrayType) for kind in types):
            raise RecordError("LOOKUP_KEY", _KEY_IS_ARRAY)
        return self.table.row_type, False

    def specialise(self, types: tuple[DataType, ...]) -> TypedFunction:
        kind = self.table.row_type
        return Calculation(self.text, kind, lambda *values: fitted(self.evaluate(*values), kind))


class Lookup(Operation):
    """Puts a table's row into the record."""

    def __init__(self, options: LookupOptions, context: StepContext, matches: list[Formula]) -> None:
        source = options.source(context.dialect)
        unopened = UnreachableTable(source.name, source.layout, f"table {source.name} is not open")
        self._fetch = Fetch(context.tables.table(source) if context.tables else unopened)
        self._matches = matches
        self._put = _putter(options.into, context.case_sensitive)
        self._missing = options.missing
        self._keys: dict[Scope, KeyValues] = {}  # Of the batch, so that each is computed once.
        self._rows: dict[Scope, Record | RecordError | None] = {}
        self.step = context.step
        self.text = f"look up {', '.join(options.match)} in {self._fetch.table.name}, into {options.into}"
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
        keys = self._keys = {}
        only = self._matches[0].of if len(self._matches) == 1 else None
        for record, scope in zip(records, scopes, strict=True):
            try:
                keys[scope] = (only(record, scope),) if only else self._key_values(record, scope)
            except Exception:
                continue  # It is raised again in `apply`, where it fails this record alone.
        self._rows = dict(zip(keys, self._fetch.ask(keys.values()), strict=True))

    def apply(self, record: Record, scope: Scope) -> Record | Verdict:
        if scope.only_evaluates and type(row := self._rows.pop(scope, None)) is dict:
            self._fetch.table.hits += 1
            return self._put(record, row)
        row = scope.compute(self._fetch, *self._keys.pop(scope, None) or self._key_values(record, scope))
        return self._put(record, row) if scope.exists(row) else self._after_miss(record)

    def _key_values(
        self, record: Record, scope: Scope, current: Value = None, parent: Value = None
    ) -> KeyValues:
        return tuple([match.of(record, scope, current, parent) for match in self._matches])

    def _after_miss(self, record: Record) -> Record | Verdict:
        if self._missing == "fail":
            raise RecordError("LOOKUP_MISSING", f"table {self._fetch.table.name} has no row for the record")
        return self.effects.stops or record


class ElementLookup(Lookup):
    """Reads `_parent` or `_value`, and so has a key of its own for each object that gets a row."""

    def __init__(self, options: LookupOptions, context: StepContext, matches: list[Formula]) -> None:
        super().__init__(options, context, matches)
        name = FieldPath(options.into.parts[len(options.into.parent.parts) :])
        self._put = _putter(name, context.case_sensitive)
        self._find = finder(name.parts, context.case_sensitive)
        self._in_each_parent: Callable[[Record, Callable[[Record], Record]], Record] = in_common_parent(
            [options.into], context.case_sensitive, lambda _: lambda parent, change: change(parent)
        )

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

    def apply(self, record: Record, scope: Scope) -> Record | Verdict:
        has_miss = False

        def enrich(parent: Record) -> Record:
            nonlocal has_miss
            if scope.exists(row := scope.compute(self._fetch, *self._key_in(parent, record, scope))):
                return self._put(parent, row)
            has_miss = True
            return parent

        enriched = self._in_each_parent(record, enrich)
        return self._after_miss(enriched) if has_miss else enriched

    def _key_in(self, parent: Record, record: Record, scope: Scope) -> KeyValues:
        current = self._find(parent)
        return self._key_values(record, scope, None if current is MISSING else current, parent)


def _putter(path: FieldPath, case_sensitive: bool) -> Callable[[Record, Value], Record]:
    return edit_at(path.parts, case_sensitive, Put(), Creates.MISSING, Assumes.NOTHING).apply


def _build(options: LookupOptions, context: StepContext) -> list[Operation]:
    matches = [Formula(text, context.dialect, target=options.into) for text in options.match]
    roots = {names[0].lower() for match in matches for names in match.expression.references}
    return [(ElementLookup if roots & {"_parent", "_value"} else Lookup)(options, context, matches)]


LOOKUP = Processor(
    name="lookup",
    summary="Adds the matching row of a table: a file, a topic, PostgreSQL, Redis or an HTTP API.",
    details="""
Give `file` and `by`, or `topic`, or `connection` with `table`, `key` or `path`. A file or topic is loaded
before the first record, and kept up to date. A server is asked once for each batch. CSV cells are text
unless `types` says otherwise. The row is put at `into` as `field_adder` would put it. If `match` reads
`_parent`, each object that `into` leads to gets its own row.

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
    expression_keys=("match",),
    data_keys=("types",),
)
