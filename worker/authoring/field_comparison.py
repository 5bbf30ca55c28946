"""Compares two versions of one output, to find the values that now leave or are less hidden."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from worker.operations.effects import NamePattern
from worker.planning.lineage import KEY, TIMESTAMP, TOPIC, Exposure, Lineage, Traced, ValueSource, lineage
from worker.planning.outline import OTHERS, NamedFields, Outline
from worker.planning.plan import Branch
from worker.records.errors import RecordError
from worker.records.paths import FieldPath, Part
from worker.records.values import Value
from worker.schemas.model import Schema
from worker.sql.treatment import AS_IS, COMPUTED, CONDITION, MASKED, REDACTED

# Stands for any text in a made-up name.
_ANY = "…"
# The ranks of treatments that hide more or less by their arguments, which the rank does not tell.
_UNRANKED = (COMPUTED.rank, REDACTED.rank, MASKED.rank)
# The ranks that leave a part of a value readable. No one of them surely hides more than another.
_PARTIAL = range(COMPUTED.rank, MASKED.rank + 1)
_MESSAGE_PARTS = {KEY: "the key", TIMESTAMP: "the timestamp", TOPIC: "the topic"}


class _Exit(NamedTuple):
    """One place where a source value leaves, and how it is treated there."""

    place: FieldPath
    exposure: Exposure


class FieldComparison:
    """Traces both versions over one record, which has every field that either of them names."""

    def __init__(self, new: Branch, old: Branch | None, schema: Schema | None) -> None:
        self._new, self._old = new, old
        self._named = NamedFields(filter(None, (new, old)))
        self._outline = self._named.input_outline(schema)
        # A pattern takes names that nobody has written down, so some are made up for it.
        self._probes = {
            name: pattern.text
            for branch in filter(None, (new, old))
            for keeps in (True, False)
            for pattern in _patterns(branch, keeps)
            for name in _examples(pattern)
        }
        self._leaves: set[tuple[Part, ...]] = set()
        if self._probes:
            if self._outline.is_open:
                self._outline.child(_ANY)  # For patterns that reach below the top level.
            self._add_probes(self._outline, ())

    def _add_probes(self, outline: Outline, names: tuple[Part, ...]) -> None:
        for name, inner in outline.fields.values():
            self._add_probes(inner, (*names, name))
        if outline.is_open:
            if not outline.fields:
                self._leaves.add(names)
            for name in self._probes:
                outline.child(name)

    def changes(self) -> Iterator[str]:
        try:
            new, old = self._exits(self._new), self._exits(self._old) if self._old else {}
        except RecordError as error:
            yield f"the steps could not be followed, so anything may leave: {error}"
            return
        changes = {
            source: change
            for source, exits in new.items()
            if (change := _change(exits, _earlier(old, source)))
        }
        seen = set[str]()
        for source, (description, leaving) in changes.items():
            subject = self._subject(source, changes)
            if subject and subject not in seen:
                seen.add(subject)
                moved = leaving.place.names[:1] != source.path.names[:1] or leaving.place.names[-1:] not in (
                    source.path.names[-1:],
                    source.path.names[-2:-1],
                    source.inner[-1:],
                )
                yield f"{subject} {description}" + (
                    f", in {self._spelled(leaving.place)}" if moved and leaving.place.parts else ""
                )
        yield from self._changed_regexes()

    def _exits(self, branch: Branch) -> dict[ValueSource, list[_Exit]]:
        traced = lineage(branch, self._named, self._outline.make_example(Traced.input))
        exits = defaultdict(list)
        for place, leaf in self._leaving(branch, traced):
            for source, exposure in leaf.sources.items() if isinstance(leaf, Traced) else ():
                if source.path in traced.matched:
                    continue  # The made-up names stand for these.
                exits[source].append(_Exit(place, exposure))
        return exits

    def _leaving(self, branch: Branch, traced: Lineage) -> list[tuple[FieldPath, Value]]:
        """The values to compare, each with its place. RECORD stands for no place worth naming."""
        return list((traced.fields | traced.message).items())

    def _subject(self, source: ValueSource, changes: dict[ValueSource, tuple[str, _Exit]]) -> str | None:
        """Names a source for the report. None for a made-up name whose neighbours are reported too."""
        parts = source.path.parts
        if not source.table and parts and (pattern := self._probes.get(str(parts[-1]))):
            neighbours = source._replace(path=FieldPath((*parts[:-1], OTHERS)))
            return None if neighbours in changes else f"a field that matches {pattern}"
        if parts[:1] == (_ANY,):
            return None
        return str(source) if source.table or source.inner else self._spelled(source.path)

    def _spelled(self, path: FieldPath) -> str:
        if path.parts[-1:] == (OTHERS,) and path.names[:-1] in self._leaves:
            path = FieldPath(path.parts[:-1])
        return _MESSAGE_PARTS.get(path) or str(path)

    def _changed_regexes(self) -> Iterator[str]:
        """Reports every changed regular expression, since no matching name can be made up for one."""
        if not self._old or not self._outline.is_open:
            return
        for keeps, wider, narrower in (True, self._new, self._old), (False, self._old, self._new):
            same = {pattern.text for pattern in _patterns(narrower, keeps)}
            for pattern in _patterns(wider, keeps):
                if pattern.is_regex and pattern.text not in same:
                    yield f"a field that matches {pattern.text} may leave now"


def _patterns(branch: Branch, keeps: bool) -> list[NamePattern]:
    """Those that keep fields, or else those that hide fields in every record."""
    effects = [operation.effects for operation in branch.chain]
    if keeps:
        selections = [step.removal for step in effects if step.removal and step.removal.keeps]
    else:
        selections = [step.hiding_patterns for step in effects if step.hiding_patterns and not step.when]
    return [pattern for selection in selections for pattern in selection.patterns]


def _examples(pattern: NamePattern) -> list[str]:
    text = pattern.example
    return (
        []
        if pattern.is_regex
        else list(filter(pattern.matches, (text + _ANY, _ANY + text, _ANY + text + _ANY)))
    )


def _earlier(old: dict[ValueSource, list[_Exit]], source: ValueSource) -> list[Exposure]:
    """How the source left before, by itself or as a part of something larger."""
    wholes = [source._replace(inner=source.inner[:end]) for end in range(len(source.inner) + 1)]
    wholes += [
        ValueSource(FieldPath(source.path.parts[:end]), (), source.table)
        for end in range(len(source.path.parts))
    ]
    return [leaving.exposure for whole in wholes for leaving in old.get(whole, ())]


def _change(exits: list[_Exit], before: list[Exposure]) -> tuple[str, _Exit] | None:
    exits = sorted(exits, key=lambda leaving: leaving.exposure.treatment)
    now, then = exits[0].exposure.treatment, min((earlier.treatment for earlier in before), default=None)
    if then is None or then == CONDITION > now:
        return f"leaves now, {_phrase(exits[0].exposure)}", exits[0]
    least = min(before)
    if now < then:
        return f"leaves less hidden: {_phrase(exits[0].exposure)}, and before {_phrase(least)}", exits[0]
    for leaving in exits if then != AS_IS else ():
        if leaving.exposure.treatment.rank in _PARTIAL and not any(
            _shows_no_more(leaving.exposure, earlier) for earlier in before
        ):
            return (
                f"may leave less hidden: {_through(leaving.exposure)}, and before {_through(least)}",
                leaving,
            )
    return None


def _shows_no_more(new: Exposure, old: Exposure) -> bool:
    """Whether the new value is computed as before, or from that result, or more coarsely by one function."""
    if old.treatment > new.treatment or len(old.steps) > len(new.steps):
        return False
    for now, then in zip(new.steps, old.steps, strict=False):
        new_rounding, old_rounding = (
            re.fullmatch(r"(round ?\(.*,)(-?\d+)\)", compact(text)) for text in (now, then)
        )
        is_coarser = (
            new_rounding
            and old_rounding
            and new_rounding[1] == old_rounding[1]
            and int(new_rounding[2]) <= int(old_rounding[2])
        )
        if new.treatment.rank == old.treatment.rank not in _UNRANKED:
            # The strengths come from the numbers that are left out here.
            is_as_strong = new.treatment.second_strength >= old.treatment.second_strength
            is_coarser = is_coarser or (is_as_strong and _without_sizes(now) == _without_sizes(then))
        if compact(now) != compact(then) and not is_coarser:
            return False
    return True


def _without_sizes(expression: str) -> str:
    """Strips a call's field and sizes, so that `bucket(a, 10)` equals `bucket(_value, 50)`."""
    return re.sub(r"(?:,[\d.]+)+\)", ")", re.sub(r"^(\w+\()[\w.]+(?=[,)])", r"\1", compact(expression)))


def _phrase(exposure: Exposure) -> str:
    return _through(exposure) if exposure.treatment.rank in _UNRANKED else exposure.treatment.phrase


def _through(exposure: Exposure) -> str:
    return "through " + " and ".join(exposure.steps[:3]) if exposure.steps else exposure.treatment.phrase


def compact(expression: str) -> str:
    """Returns an expression without the spaces and the capitals that make no difference."""
    pieces = re.split(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`)""", expression)
    pieces[::2] = [re.sub(r"\s*(\W)\s*", r"\1", piece).lower() for piece in pieces[::2]]
    return "".join(pieces)
