"""The live audit's look at one message that a worker writes: by its values' form and its fields' names."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Literal, NamedTuple

from worker.authoring.contents import MOST_FIELDS
from worker.authoring.hidden import Hiding, Names
from worker.authoring.leaks import Spot, personal_forms, spots_in
from worker.authoring.personal import personal_kind, subject_of
from worker.authoring.samples import Shown
from worker.authoring.sensitive import sensitive_kind
from worker.engine.batch import Emitted
from worker.engine.codecs import Codecs
from worker.engine.output_codecs import EncodedKey
from worker.formats.json import decode_value, encode_value, encoder
from worker.formats.root import at_root
from worker.planning.field_flow import traced_back
from worker.planning.json_texts import JsonTexts
from worker.planning.lineage import Traced, lineage
from worker.planning.outline import NamedFields
from worker.planning.plan import Branch, Plan
from worker.records.errors import RecordError
from worker.records.names import EVERY_FIELD
from worker.records.paths import FieldPath
from worker.records.values import Value
from worker.schemas.model import Record, Schema, nodes_of

_NOTHING_HIDDEN = Hiding(set(), {}, {})
_LONGEST_NAME = 60


class Leak(NamedTuple):
    output: str  # As the pipeline states it, since a computed name is made of a record's contents.
    kind: Literal["form", "name"]
    spot: Spot
    description: str


class MessageAudit:
    """Finds what looks personal in a message, unless a treatment made it or `audit.allow` lists it."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        audit = plan.pipeline.audit
        self._allowed = list(audit.allow) if audit else []
        self._encode = encoder(plan.pipeline.timezone)
        self._texts = JsonTexts.written_by(plan.branches, plan.pipeline.case_sensitive)
        paths = [*self._allowed, *(audit.optional if audit else ())]
        paths += [rule.path for rule in plan.rules if rule.path]
        for effects in (operation.effects for operation in plan.operations):
            paths += [*effects.sources, *effects.targets]
        self._own_names = {name for path in paths for name in path.names}
        self._own_names.update(name for branch in plan.branches for name in branch.headers)
        self._own_names.update(("_kafka", "key", "headers"))
        self._stated_as = lru_cache(MOST_FIELDS)(plan.pipeline.topic_names.stated_as)
        self._named = lru_cache(None)(lambda branch: NamedFields([branch]))
        self._leaves = lru_cache(MOST_FIELDS)(self._traced_to)

    def leaks(self, codecs: Codecs, input_topic: str, emitted: Emitted, index: int) -> Iterator[Leak]:
        """Raises RecordError if the message cannot be read back."""
        if not (outputs := self._stated_as(emitted.topic, input_topic)):
            return  # A dead letter, or a message of the worker's own.
        message = self._read_back(codecs, outputs[0], emitted, index)
        spots = spots_in([message], self._own_names)
        for spot in spots:
            # Most fields are plainly harmless, and need not be traced.
            kind = _kind_by_name(spot) or _kind_by_entry_key(spot, spots)
            if not (kind or any(personal_forms(_NOTHING_HIDDEN, [spot]))) or self._allows(spot.names):
                continue
            for branch in self._plan.branches:
                if branch.output.topic in outputs and (leak := self._leak(branch, spot, kind)):
                    yield leak
                    break

    def place_of(self, leak: Leak, schema: Schema | None) -> str:
        """Where a leak lies, with `*` for each name that neither the pipeline nor the input's schema has."""
        nodes = nodes_of(schema) if schema else ()
        known = {field.name for node in nodes if isinstance(node, Record) for field in node.fields}
        known = {name.lower() for name in known | self._own_names}
        names = tuple(name if name.lower() in known else EVERY_FIELD for name in leak.spot.names)
        return str(leak.spot._replace(names=names))

    def _read_back(self, codecs: Codecs, output: str, emitted: Emitted, index: int) -> Shown:
        key, data = emitted.keys[index], emitted.values[index]
        shown_key: Value = None if key is None else key.decode(errors="replace")
        if isinstance(key, EncodedKey):
            shown_key = decode_value(self._encode(codecs.read_output(output, key, None, "key")))
        record = None
        if data is not None:
            written, value = codecs.read_message(output, data, None, "value")
            record = self._encode(at_root(value, written.root))
            if self._texts.paths:
                record = encode_value(self._texts.parse(decode_value(record)))
        return Shown(output, shown_key, record, emitted.headers[index], 0)

    def _leak(self, branch: Branch, spot: Spot, kind: str | None) -> Leak | None:
        leaves = self._leaves(branch, spot.names)
        traced = [leaf for leaf in leaves if isinstance(leaf, Traced)]
        sources = [source.path.names for leaf in traced for source in leaf.sources]
        if leaves and all(map(self._allows, sources)):
            return None  # A constant of the pipeline's, or a reviewed field under a new name.
        is_hidden = bool(traced) and all(leaf.treatment.hidden for leaf in traced)
        hiding = Hiding(set(), {spot.names: traced[0]}, {}) if is_hidden else _NOTHING_HIDDEN
        for _, form in personal_forms(hiding, [spot]):
            return Leak(branch.output.topic, "form", spot, f"it looks like {form}")
        if kind and not is_hidden:
            return Leak(branch.output.topic, "name", spot, f"its name says that it is {kind}")
        return None

    def _traced_to(self, branch: Branch, names: Names) -> list[Value]:
        """What the steps put at a place, or around it. Nothing, if they cannot be followed."""
        path = FieldPath(names)
        # The fields that steps name come first. Made-up ones could clash with them, as in a `merge`.
        found = self._around(branch, path, [])
        if path not in found and names and names[0] != "_kafka":
            found = self._around(branch, path, traced_back([path], branch.chain)) or found
        return list(found.values())

    def _around(self, branch: Branch, path: FieldPath, more: list[FieldPath]) -> dict[FieldPath, Value]:
        """The leaves at or around a path, for an input with the named fields and `more`."""
        named = self._named(branch)
        outline = named.input_outline(None)
        outline.add_all(more)
        try:
            traced = lineage(branch, named, outline.make_example(Traced.input))
        except RecordError:
            return {}
        return {
            place: leaf
            for place, leaf in (traced.fields | traced.message).items()
            if leaf is not None and path.lies_in(FieldPath(place.names))
        }

    def _allows(self, names: Names) -> bool:
        return any(map(FieldPath(names).lies_in, self._allowed))


def _kind_by_name(spot: Spot) -> str | None:
    if spot.kind not in ("field", "header"):
        return None
    if kind := next(filter(None, map(sensitive_kind, spot.names)), None):
        return f"about {kind}"
    # A flag such as `email_verified` has no text.
    return personal_kind(subject_of(spot.names)) if any(spot.texts) else None


def _kind_by_entry_key(spot: Spot, spots: list[Spot]) -> str | None:
    """Judges the `value` of an entry such as {"key": "ssn", "value": 1} as a field with that name."""
    if spot.kind != "field" or spot.names[-1:] != ("value",):
        return None
    holder = spot.names[:-1]
    keys = (text for other in spots if other.names == (*holder, "key") for text in other.texts)
    named = (spot._replace(names=(*holder, key)) for key in keys if len(key) <= _LONGEST_NAME)
    return next(filter(None, map(_kind_by_name, named)), None)
