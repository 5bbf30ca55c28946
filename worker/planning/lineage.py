"""Traces where each field of an output comes from, and how well its sources are hidden on the way."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import NamedTuple, TypeAlias

from worker.operations.aggregating import Withholding
from worker.operations.effects import JsonText, Verdict
from worker.operations.operation import Operation
from worker.operations.scope import Calculation, Computation
from worker.operations.spreads import Flattening
from worker.planning.outline import OTHERS, Element, NamedFields
from worker.planning.plan import Branch
from worker.planning.trace import Placeholder, Tracer
from worker.records.editing import emptied
from worker.records.paths import MISSING, FieldPath, Part
from worker.records.values import Record, Value
from worker.sql.aggregates.calls import AggregateCall
from worker.sql.expression import Expression
from worker.sql.treatment import AS_IS, COMPUTED, CONDITION, DECRYPTED, ENCRYPTED, Treatment, strictly

KEY = FieldPath(("_kafka", "key"))
TIMESTAMP = FieldPath(("_kafka", "timestamp"))
TOPIC = FieldPath(("_kafka", "topic"))
_MOST_STEPS = 20


class ValueSource(NamedTuple):
    """A field of the input, a part of the message such as `_kafka.key`, or a field of a table's rows."""

    path: FieldPath
    # The place within a value that a step has opened, as `parse_json` does.
    inner: tuple[Part, ...] = ()
    table: str = ""

    def __str__(self) -> str:
        path = str(FieldPath(self.path.parts + self.inner))
        return f"{path or 'a row'} of {self.table}" if self.table else path


class Exposure(NamedTuple):
    """What has been done to a source."""

    treatment: Treatment = AS_IS
    steps: tuple[str, ...] = ()  # The text of each computation on the way, up to the most.


Sources: TypeAlias = dict[ValueSource, Exposure]


class Alternatives(NamedTuple):
    """The two values that a field may have. Each is Traced, a literal, or MISSING."""

    first: Value
    otherwise: Value
    when: str | None  # The condition under which it has the first, if a step's `when` decides.


@dataclass(eq=False)
class Traced(Placeholder):
    """A placeholder that knows its sources. Without a computation, it is one of them unchanged."""

    sources: Sources
    computation: Computation | None = None
    alternatives: Alternatives | None = (
        None  # If so, `sources` has those of both, each as it is least hidden.
    )

    @classmethod
    def input(cls, path: FieldPath) -> "Traced":
        return cls({ValueSource(path): Exposure()})

    @property
    def treatment(self) -> Treatment:
        """The treatment of the source that is least hidden."""
        return min((exposure.treatment for exposure in self.sources.values()), default=CONDITION)

    @property
    def variants(self) -> "list[Traced]":
        """The values without alternatives that it may be, literals aside."""
        if not self.alternatives:
            return [self]
        return [
            variant
            for value in self.alternatives[:2]
            if isinstance(value, Traced)
            for variant in value.variants
        ]


@dataclass
class Lineage:
    """An output's message. Each leaf is Traced, or a literal."""

    fields: dict[FieldPath, Value]
    key: Traced | None  # None if it is dropped.
    timestamp: Traced | None  # None if it is the time of writing.
    # The input's fields that count as the record: all but those of an envelope that a step takes off.
    inputs: list[FieldPath] = field(default_factory=list)
    headers: dict[str, Traced] = field(default_factory=dict)  # Those that are set.
    topic: Traced | None = None  # If its name is computed.
    requests: dict[Operation, Traced] = field(default_factory=dict)  # What each lookup asks its table for.
    matched: list[FieldPath] = field(default_factory=list)  # The `fields` that stand for a pattern's matches.

    @property
    def message(self) -> dict[FieldPath, Value]:
        """The parts beside the value."""
        headers = {FieldPath(("_kafka", "headers", name)): leaf for name, leaf in self.headers.items()}
        return {KEY: self.key, TIMESTAMP: self.timestamp, **headers, TOPIC: self.topic}


def lineage(
    branch: Branch, named: NamedFields, example: Record, *, is_exact: bool = False, is_strict: bool = False
) -> Lineage:
    """Traces an example of Traced leaves to an output.

    Unless `is_exact`, a record may lack any leaf. If it `is_strict`, treatments count as for a policy.

    Raises RecordError if a record like it would fail.
    """
    tracer = (_StrictTracer if is_strict else _LineageTracer)(named, example, is_exact)
    record, key = tracer.trace_branch(branch, example, branch.chain)
    timestamp = branch.timestamp.of(record, tracer) if branch.timestamp else None
    return Lineage(
        {path: leaf for path, leaf in traced_leaves(record) if branch.publishes(path)} | tracer.matched,
        Traced.input(KEY) if branch.output.key == "keep" else key,
        Traced.input(TIMESTAMP) if branch.output.timestamp == "keep" else timestamp,
        [source.path for source in _sources_of([tracer.unwrapped]) if not source.table],
        {name: formula.of(record, tracer) for name, formula in branch.headers.items()},
        branch.topic.of(record, tracer) if branch.topic else None,
        tracer.requests,
        matched=list(tracer.matched),
    )


def traced_leaves(value: Value, parts: tuple[Part, ...] = ()) -> Iterator[tuple[FieldPath, Value]]:
    """Yields each leaf with its path. Emptied objects are left out, and a literal array is one leaf."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield from traced_leaves(inner, (*parts, name))
    elif isinstance(value, list) and any(isinstance(member, Traced | dict | list) for member in value):
        for index, element in enumerate(value):
            yield from traced_leaves(element, (*parts, index))
    else:
        yield FieldPath(parts), value


class _LineageTracer(Tracer):
    def __init__(self, named: NamedFields, example: Record, is_exact: bool) -> None:
        self._named = named
        self._is_exact = is_exact
        self._input = example
        self.unwrapped: Value = example
        self.requests: dict[Operation, Traced] = {}
        # For each pattern that gives fields new values, what becomes of one that no step names.
        self.matched: dict[FieldPath, Value] = {}
        self._matched_name = ""

    def apply(self, operation: Operation, record: Record) -> Record | list[Record] | Verdict:
        rewrites = operation.effects.rewrites
        for pattern in rewrites.patterns if rewrites and not self._is_exact else ():
            self._matched_name = name = f"({pattern.text})"
            path = FieldPath((name,))
            given = record | {name: self.matched.get(path, Traced.input(path))}
            if isinstance(result := self._maybe_applied(operation, given), dict):
                self.matched[path] = (
                    _as_one(new)
                    if isinstance(new := result[name], dict | list) and _sources_of([new])
                    else new
                )
        return self._maybe_applied(operation, record)

    def is_matched(self, name: str) -> bool:
        return name == self._matched_name

    def either(self, name: str, first: Value, second: Value) -> Value:
        return _either(second, first, None)

    def _maybe_applied(self, operation: Operation, record: Record) -> Record | list[Record] | Verdict:
        result, when = self._applied(operation, record), operation.effects.when
        return _either(result, record, when.expression.text) if when and isinstance(result, dict) else result

    def _applied(self, operation: Operation, record: Record) -> Record | list[Record] | Verdict:
        if isinstance(operation.effects.encoding, JsonText):
            return record  # In the example, the fields within a text stand for that text.
        if isinstance(flattening := operation.effects.spread, Flattening):
            flat: Record = _with_elements(
                super().apply(operation, _with_arrays(record, len(flattening.holder.names)))
            )
            return flat
        result = super().apply(operation, record)
        if operation.effects.unwraps and isinstance(result, dict):
            self.unwrapped = result
        elif isinstance(result, dict) and not self._is_exact:
            # A record that lacks the field to be renamed keeps what it had under the new name.
            for old, new in operation.effects.moves:
                if not old.overlaps(new):
                    result = _with_overwritten(result, record, new.parts)
        return result

    def metadata(self, names: tuple[str, ...]) -> Value:
        if names == ("input",):
            return self._input
        # Any field can be read from None, unlike from a placeholder. `_arguments` adds the source.
        return None

    def compute(self, computation: Computation, *values: Value) -> Value:
        sources: Sources = {}
        for treatment, argument_sources in self._arguments(computation, values):
            for source, old in argument_sources.items():
                new = Exposure(_after(old.treatment, treatment), (*old.steps, computation.text)[:_MOST_STEPS])
                sources[source] = min(new, sources.get(source, new))
        if self.operation and self.operation.effects.tables:
            if isinstance(computation, Expression | Calculation):
                return Traced(sources, computation)  # A part of the key, which has none of the row's fields.
            self.requests[self.operation] = Traced(_sources_of([self.requests.get(self.operation), *values]))
        outline = self._named.of_result.get(self.operation.text) if self.operation else None
        if outline and outline.fields and not (self.operation and self.operation.effects.rewrites):
            return outline.make_example(partial(_part_of, sources, computation))
        return Traced(sources, computation)

    def _arguments(
        self, computation: Computation, values: tuple[Value, ...]
    ) -> Iterator[tuple[Treatment, Sources]]:
        if isinstance(computation, Expression):
            for names, value in zip(computation.references, values, strict=True):
                if names[0].lower() == "_kafka":
                    value = Traced.input(FieldPath(tuple(name.lower() for name in names)))
                yield computation.treatment.get(names, CONDITION), _sources_of([value])
        elif isinstance(computation, Calculation | Withholding):
            yield computation.treatment, _sources_of(values)
        elif isinstance(computation, AggregateCall):
            yield AS_IS if computation.gives_a_member else COMPUTED, _sources_of(values)
        elif self.operation:
            # A row shows nothing of the key that found it but what the table holds.
            for table in self.operation.effects.tables:
                paths = table.layout.fields or [FieldPath(())]
                yield AS_IS, {ValueSource(path, table=table.name): Exposure() for path in paths}


class _StrictTracer(_LineageTracer):
    """Takes a value to be hidden only by a treatment, a keyed hash, encryption or a count."""

    _written: tuple[FieldPath, ...] = ()

    def apply(self, operation: Operation, record: Record) -> Record | list[Record] | Verdict:
        result, effects = super().apply(operation, record), operation.effects
        # A lookup without a row keeps what an earlier step has put in the row's place.
        for path in effects.writes if effects.tables and not effects.stops else ():
            if any(map(path.overlaps, self._written)):
                result = _with_overwritten(result, record, path.parts)
        self._written += effects.writes
        if isinstance(result, list) and result:  # Steps may have treated the elements differently.
            return [reduce(partial(_either, when=None), result)]
        return result

    def compute(self, computation: Computation, *values: Value) -> Value:
        if isinstance(computation, Expression) and computation.reveals:
            values = tuple(Traced(dict.fromkeys(_sources_of([value]), Exposure())) for value in values)
        return super().compute(computation, *values)

    def _arguments(
        self, computation: Computation, values: tuple[Value, ...]
    ) -> Iterator[tuple[Treatment, Sources]]:
        for index, (treatment, sources) in enumerate(super()._arguments(computation, values)):
            if isinstance(computation, Expression):
                yield computation.strict_treatment.get(computation.references[index], CONDITION), sources
            elif isinstance(computation, AggregateCall) and computation.is_count:
                yield CONDITION, sources
            else:
                yield strictly(treatment), sources


def _with_arrays(node: Value, depth: int) -> Value:
    """Below so many names, each object that stands for an array's elements is put in an array."""
    if isinstance(node, list):
        return [_with_arrays(element, depth) for element in node] if depth >= 0 else node
    if not isinstance(node, dict):
        return node
    if isinstance(node, Element) and depth < 0:
        return [node]
    copy = node.copy()
    copy.update({name: _with_arrays(inner, depth - 1) for name, inner in node.items()})
    return copy


def _with_elements(node: Value) -> Value:
    """Undoes `_with_arrays`."""
    if isinstance(node, list):
        return node[0] if len(node) == 1 and isinstance(node[0], Element) else [*map(_with_elements, node)]
    if isinstance(node, dict):
        node = node.copy()
        node.update({name: _with_elements(inner) for name, inner in node.items()})
    return node


def _either(first: Value, otherwise: Value, when: str | None) -> Value:
    """A value that is one or the other. What replaces a whole object stands against each of its fields."""
    if first is otherwise:
        return first
    if isinstance(otherwise, Traced) and isinstance(first, dict | list):
        first = _as_one(first)
    pair = (first, otherwise)
    objects = [value for value in pair if isinstance(value, dict)]
    if names := dict.fromkeys(name for fields in objects for name in fields):
        either = emptied(objects[0])
        either.update({name: _either(_part(first, name), _part(otherwise, name), when) for name in names})
        return either
    arrays = [value for value in pair if isinstance(value, list) and _sources_of(value)]
    if length := max(map(len, arrays), default=0):
        return [_either(_part(first, index), _part(otherwise, index), when) for index in range(length)]
    first, otherwise = (MISSING if value == {} else value for value in pair)
    if first is otherwise:
        return {}
    return replace(_as_one([*pair]), alternatives=Alternatives(first, otherwise, when))


def _as_one(value: Value) -> Traced:
    """One placeholder for all that is in a value."""
    leaves = [leaf for _, leaf in traced_leaves(value) if isinstance(leaf, Traced)]
    return Traced(_sources_of(leaves), next(filter(None, (leaf.computation for leaf in leaves)), None))


def _part(value: Value, part: Part) -> Value:
    if isinstance(value, dict) and isinstance(part, str):
        return value.get(part, MISSING)
    if isinstance(value, list) and isinstance(part, int):
        return value[part] if part < len(value) else MISSING
    return _as_one(value) if isinstance(value, dict | list) and _sources_of([value]) else value


def _with_overwritten(after: Value, before: Value, parts: tuple[Part, ...]) -> Value:
    """`after`, in which the value at a path also has the sources of the value that was there before."""
    if isinstance(after, list) and isinstance(before, list):
        inner = parts[1:] if parts and isinstance(parts[0], int) else parts
        return [*map(partial(_with_overwritten, parts=inner), after, before), *after[len(before) :]]
    if isinstance(after, dict) and isinstance(before, dict):
        merged = dict(after) if parts else before | after
        for name in after.keys() & before.keys():
            if not parts or name.lower() == str(parts[0]).lower():
                merged[name] = _with_overwritten(after[name], before[name], parts[1:])
        return merged
    if parts or after is before or not (earlier := _sources_of([before])):
        return after
    if isinstance(after, dict):
        return after | {OTHERS: _with_overwritten(after.get(OTHERS), Traced(earlier), ())}
    return _as_one([after, before])


def _after(old: Treatment, new: Treatment) -> Treatment:
    if new == DECRYPTED and old != CONDITION:
        return AS_IS if old == ENCRYPTED else DECRYPTED
    return max(old, new)


def _part_of(sources: Sources, computation: Computation, path: FieldPath) -> Traced:
    return Traced(
        {source._replace(inner=source.inner + path.parts): sources[source] for source in sources}, computation
    )


def _sources_of(values: Iterable[Value]) -> Sources:
    sources: Sources = {}
    for value in values:
        if isinstance(value, dict | list):
            found = _sources_of(value.values() if isinstance(value, dict) else value)
        else:
            found = value.sources if isinstance(value, Traced) else {}
        if not sources:
            sources = dict(found)
        else:
            sources.update({source: min(new, sources.get(source, new)) for source, new in found.items()})
    return sources
