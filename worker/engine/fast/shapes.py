"""Learns which shapes of record are common, in bounded time and memory."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from worker.engine.fast.compiler import Splice
from worker.engine.fast.reach import Reach, names_in
from worker.formats.json import decode_record
from worker.formats.splicing.layout import Misfit, Object, merged_objects
from worker.records.errors import RecordError

MOST_SHAPES = 200
MOST_OUTLINES = 400
MOST_SHAPES_OF_AN_OUTLINE = 8
MOST_CANDIDATES_OF_AN_OUTLINE = 8
MOST_NAME_CHARACTERS = 200_000
LONGEST_SAMPLE = 32 << 10
SAMPLES_AT_A_TIME = 12
SIGHTINGS_TO_COMPILE = 3
# Learning may take a second at once, and after that this share of the time.
LEARNING_SHARE = 0.02


@dataclass(eq=False)
class Shape:
    layout: Object
    sightings: int = 1
    # Each takes what the one before it declined. Empty if the plan cannot be compiled for the layout.
    splices: list[Splice] = field(default_factory=list)
    compiled_for: Object | None = None
    hits: int = 0


class Shapes:
    def __init__(self, reach: Reach, compile: Callable[[Object], list[Splice]]) -> None:
        self._reach = reach
        self._compile = compile
        self._by_outline: dict[bytes, list[Shape]] = {}
        self._names: set[str] = set()
        self._name_characters = 0
        self._credit, self._credited_at = 1.0, time.monotonic()

    def of(self, outline: bytes) -> list[Shape]:
        """The compiled shapes that a text with this outline may have, the likeliest first."""
        shapes = [shape for shape in self._by_outline.get(outline, ()) if shape.splices]
        return sorted(shapes, key=lambda shape: -shape.hits)

    def learn(self, outline: bytes, texts: Sequence[bytes], rows: Sequence[int]) -> list[Shape]:
        """Looks at a few of the rows that fitted no shape. Gives the shapes that are new or wider for it."""
        began = time.monotonic()
        self._credit = min(1.0, self._credit + (began - self._credited_at) * LEARNING_SHARE)
        self._credited_at = began
        if self._credit <= 0 or not outline:
            return []
        for row in rows[:: 1 + len(rows) // SAMPLES_AT_A_TIME]:
            if layout := self._layout(texts[row]):
                self._note(outline, layout)
        learnt = self._compile_due(self._by_outline.get(outline, []))
        self._forget_excess()
        self._credit -= time.monotonic() - began
        return learnt

    def _layout(self, text: bytes) -> Object | None:
        if len(text) > LONGEST_SAMPLE:
            return None
        try:
            record = decode_record(text)
            # A name counts from its second sighting. Ids that serve as names would bloat every shape.
            if new := set(names_in(record)) - self._names:
                self._names |= new
                self._name_characters += sum(len(name) + 20 for name in new)
                return None
            return self._reach.layout(record)
        except (RecordError, Misfit, RecursionError):
            return None

    def _note(self, outline: bytes, layout: Object) -> None:
        shapes = self._by_outline.setdefault(outline, [])
        for shape in shapes:
            try:
                shape.layout = merged_objects(shape.layout, layout)
            except (Misfit, RecursionError):
                continue
            shape.sightings += 1
            return
        candidates = [shape for shape in shapes if not shape.compiled_for]
        if len(candidates) >= MOST_CANDIDATES_OF_AN_OUTLINE:
            shapes.remove(min(candidates, key=lambda shape: shape.sightings))
        shapes.append(Shape(layout))

    def _compile_due(self, shapes: list[Shape]) -> list[Shape]:
        due = [
            shape
            for shape in shapes
            if shape.sightings >= SIGHTINGS_TO_COMPILE and shape.compiled_for != shape.layout
        ]
        for shape in due:
            shape.compiled_for = shape.layout
            try:
                shape.splices = self._compile(shape.layout)
            except RecursionError:
                shape.splices = []
        settled = [shape for shape in shapes if shape.compiled_for and shape not in due]
        excess = len(settled) + len(due) - MOST_SHAPES_OF_AN_OUTLINE
        for shape in sorted(settled, key=lambda shape: shape.hits)[: max(0, excess)]:
            shapes.remove(shape)
        return [shape for shape in due if shape.splices]

    def _forget_excess(self) -> None:
        if self._name_characters > MOST_NAME_CHARACTERS:
            self._names, self._name_characters = set(), 0
        compiled = [shape for shapes in self._by_outline.values() for shape in shapes if shape.compiled_for]
        if len(compiled) > MOST_SHAPES or len(self._by_outline) > MOST_OUTLINES:
            best = set(sorted(compiled, key=lambda shape: -shape.hits)[: MOST_SHAPES // 2])
            for shape in best:
                shape.hits //= 2  # So that what was common once does not keep its place for ever.
            self._by_outline = {
                outline: kept
                for outline, shapes in self._by_outline.items()
                if (kept := [shape for shape in shapes if shape in best])
            }
