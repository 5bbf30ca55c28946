"""Finds which fields of a sample an output hides, by tracing a record of the same shape."""

from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from worker.authoring.contents import Place, names_in
from worker.planning.lineage import Traced, lineage
from worker.planning.outline import NamedFields
from worker.planning.plan import Branch
from worker.records.errors import RecordError
from worker.records.paths import FieldPath, Part
from worker.records.values import Value
from worker.sql.treatment import COMPUTED

Names: TypeAlias = tuple[str, ...]


class Hiding(NamedTuple):
    """What one output hides of a sample."""

    # The input's fields that do not arrive as themselves.
    hidden: set[Names]
    # The output's fields, and `_kafka.key`, that a function has made from hidden values alone.
    treated: dict[Names, Traced]
    # The input's fields that stay readable in what a function has made of the object around them.
    folded_into: dict[Names, Names]


class ShapeTracer:
    """Finds what one output hides of each shape of record, and remembers the answer."""

    def __init__(self, branch: Branch) -> None:
        self.branch = branch
        self._named = NamedFields([branch])
        # The arrays of which a step names one element, and how long they must be to have it.
        self._lengths: dict[Names, int] = {}
        for path in self._named.of_input:
            for depth, part in enumerate(path.parts):
                if isinstance(part, int):
                    array = names_in(path.parts[:depth])
                    self._lengths[array] = max(self._lengths.get(array, 1), min(part + 1, 100))
        self.parsed = self._named.parsed
        self.hiding = lru_cache(500)(self._hiding)

    def _hiding(self, places: tuple[Place, ...]) -> Hiding:
        try:
            traced = lineage(
                self.branch, self._named, self._example(places, ()) if places else {}, is_exact=True
            )
        except RecordError:
            return Hiding(set(), {}, {})
        results = traced.fields | traced.message
        leaves = {path: leaf for path, leaf in results.items() if isinstance(leaf, Traced)}
        variants = [variant for leaf in leaves.values() for variant in leaf.variants]
        arrived = {source.path for leaf in variants if not leaf.computation for source in leaf.sources}
        readable = {path.names for path, leaf in leaves.items() if not leaf.treatment.hidden}
        return Hiding(
            {path.names for path in traced.inputs if path not in arrived},
            {
                path.names: leaf
                for path, leaf in leaves.items()
                if leaf.computation and path.names not in readable
            },
            {
                source.path.names: path.names
                for path, leaf in leaves.items()
                for source, exposure in leaf.sources.items()
                if exposure.treatment <= COMPUTED and source.path.lies_in(path)
            },
        )

    def _example(self, places: Iterable[Place], parts: tuple[Part, ...]) -> Value:
        inside: dict[Part, list[Place]] = {}
        for place in places:
            if place:
                inside.setdefault(place[0], []).append(place[1:])
        if 0 in inside:
            length = self._lengths.get(names_in(parts), 1)
            return [self._example(inside[0], (*parts, index)) for index in range(length)]
        if not inside:
            return Traced.input(FieldPath(parts))
        return {name: self._example(rest, (*parts, name)) for name, rest in inside.items()}
