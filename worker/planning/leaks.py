"""Finds where a field leaves one output unhidden: in the value, a part of the message, or a request."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from worker.operations.operation import Operation
from worker.planning.lineage import Traced, ValueSource, lineage
from worker.planning.outline import OTHERS, NamedFields, Outline
from worker.planning.plan import Branch
from worker.records.errors import RecordError
from worker.records.names import EVERY_FIELD
from worker.records.paths import RECORD, FieldPath
from worker.records.values import Value
from worker.sql.treatment import COMPUTED
from worker.tables.remote import RemoteSource


class Leak(NamedTuple):
    source: ValueSource
    # A field of the output, or a part of its message such as `_kafka.key`. Empty for a request.
    place: FieldPath
    where: str  # The same for people.
    lookup: Operation | None = None  # The one that sends the request.

    @property
    def field(self) -> FieldPath:
        return FieldPath(self.source.path.parts + self.source.inner)


class LeakFinder:
    """If it `is_strict`, as a policy is, a hash without a secret hides nothing, and neither does a test.

    If the branch is only the start of a `whole` one, it follows all the fields that the whole one names.
    """

    def __init__(self, branch: Branch, *, is_strict: bool, whole: Branch | None = None) -> None:
        self.branch = branch
        self._named = NamedFields([whole or branch])
        self._is_strict = is_strict
        self.servers = {
            operation: table.connection
            for operation in branch.chain
            for table in operation.effects.tables
            if isinstance(table, RemoteSource)
        }

    @cached_property
    def of_named_fields(self) -> list[Leak]:
        """The leaks of the fields that the pipeline names. Raises RecordError if every record would fail."""
        return list(self._leaks(self._named.input_outline(None)))

    def of(self, path: FieldPath) -> list[Leak]:
        """The leaks of a plain value of the input.

        A 0 in the path stands for the elements of an array. If the steps cannot be followed, it may
        leak anywhere.
        """
        try:
            return [
                leak
                for alias in self._aliases(path)
                for leak in self._leaks(self._outline_with(alias))
                if _comes_from(leak, alias)
            ]
        except RecordError:
            return self._anywhere(path)

    def of_message(self, path: FieldPath) -> list[Leak]:
        """The leaks of a value in the message's key or headers, at a path such as `_kafka.key.id`."""
        try:
            return [leak for leak in self.of_named_fields if _comes_from(leak, path)]
        except RecordError:
            return self._anywhere(path)

    def _anywhere(self, path: FieldPath) -> list[Leak]:
        where = "a place that is unknown, since the steps could not be followed"
        return [Leak(ValueSource(path), RECORD, where, lookup) for lookup in (None, *self.servers)]

    def parses(self, path: FieldPath) -> bool:
        """Whether a step parses the JSON text in an input's field."""
        return any(
            alias.lies_in(parsed) and parsed.lies_in(alias)
            for alias in self._aliases(path)
            for parsed in self._named.parsed
        )

    def _aliases(self, path: FieldPath) -> list[FieldPath]:
        """The lineage follows only an unwrap's usual move, so `before.email` is also tried in `after`."""
        paths = [path]
        for effects in (operation.effects for operation in self.branch.chain):
            for move in effects.moves[1:] if effects.unwraps else ():
                for start in range(len(path.parts)):
                    if (rest := FieldPath(path.parts[start:])).lies_in(move.old):
                        inner = rest.below(len(move.old.names)).parts
                        paths.append(FieldPath(path.parts[:start] + effects.moves[0].old.parts + inner))
        return paths

    def _outline_with(self, path: FieldPath) -> Outline:
        """The path comes first, so that its names keep their spelling."""
        outline = field = Outline()
        for part in path.parts:
            if isinstance(part, int):
                field.is_array = True
            else:
                field = field.child(OTHERS if part == EVERY_FIELD else part)
        outline.add_all(self._named.of_input)
        if not self.parses(path):
            field.fields.clear()  # A rule for what is in it does not reach a plain value.
        return outline

    def _leaks(self, outline: Outline) -> Iterator[Leak]:
        traced = lineage(
            self.branch, self._named, outline.make_example(Traced.input), is_strict=self._is_strict
        )
        for place, leaf in (traced.fields | traced.message).items():
            yield from (Leak(source, place, _where(place)) for source in _unhidden(leaf))
        for lookup, server in self.servers.items():
            for source in _unhidden(traced.requests.get(lookup)):
                yield Leak(source, RECORD, f"a request to server {server}", lookup)


def _unhidden(leaf: Value) -> list[ValueSource]:
    sources = leaf.sources if isinstance(leaf, Traced) else {}
    return [source for source, exposure in sources.items() if exposure.treatment <= COMPUTED]


def _comes_from(leak: Leak, path: FieldPath) -> bool:
    return not leak.source.table and leak.source.path.overlaps(path)


def _where(place: FieldPath) -> str:
    if place.names[:1] != ("_kafka",):
        return "the value"
    return f"the header {place.names[2]}" if place.names[2:] else f"the {place.names[1]}"
