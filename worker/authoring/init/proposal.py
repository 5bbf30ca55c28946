"""Walks the fields that `init` has seen, and proposes to keep, hide or leave out each one."""

from collections.abc import Iterator
from dataclasses import dataclass

from worker.authoring.init.decision import KEEP, Decision, FieldJudge, coordinate_pairs, personal
from worker.authoring.init.keyed_objects import data_names
from worker.authoring.init.survey import SeenField
from worker.authoring.sensitive import SensitiveFields
from worker.records.names import EVERY_FIELD
from worker.records.paths import FieldPath


@dataclass(eq=False)
class Proposal:
    """One field of the samples, and what the draft does with it."""

    path: FieldPath
    field: SeenField
    decision: Decision
    # Why the audit is to accept what it finds here.
    allowed: str | None = None

    @property
    def leaves_as_it_came(self) -> bool:
        return self.decision.keeps and not self.decision.expression


def proposals(
    field: SeenField, sensitive: SensitiveFields, names: tuple[str, ...] = (), is_one_of_a_pair: bool = False
) -> Iterator[Proposal]:
    path = FieldPath(names)
    if not field.fields:
        if found := sensitive.find(path):
            holder, why = found
            decision = personal(why if holder == path else f"it lies in {holder}, and {why}")
        elif field.objects and field.values:
            decision = Decision(False, "it is sometimes an object")
        else:
            decision = FieldJudge(names, field, is_one_of_a_pair).decision()
        yield Proposal(path, field, decision)
        return
    if field.values:
        yield Proposal(path, field, Decision(False, "this stands for where it was no object"))
    withheld = data_names(names[-1] if names else "", field)
    pairs = coordinate_pairs(field)
    for name, inner in field.fields.items():
        if name not in withheld:
            yield from proposals(inner, sensitive, (*names, name), name in pairs)
    if withheld:
        yield from _keyed_object(field, sensitive, names, withheld)


def _keyed_object(
    field: SeenField, sensitive: SensitiveFields, names: tuple[str, ...], keys: set[str]
) -> Iterator[Proposal]:
    """Proposes for an object whose names are data. Its numbers can stay, under pseudonyms of the names."""
    entry = SeenField()
    for name, inner in field.fields.items():
        if name in keys:
            entry.merge(inner)
    inside = list(proposals(entry, sensitive, (*names, EVERY_FIELD)))
    can_stay = bool(names) and len(keys) == len(field.fields) and not field.arrays
    can_stay = can_stay and not any(sensitive.find(FieldPath((*names, entry_name))) for entry_name in keys)
    kind = _map_type(entry, {id(proposal.field): proposal for proposal in inside}) if can_stay else None
    for proposal in inside:
        if not kind or (proposal.decision.keeps and not _is_plain(proposal)):
            proposal.decision = proposal.decision._replace(
                keeps=False, expression=None, why="it lies under names that look like data"
            )
    yield from inside
    if kind:
        entries = f"from_json(to_json(_value), 'map<string,{kind}>')"
        hashed = f"map_from_arrays(transform(map_keys({entries}), k -> pseudonym(k)), map_values({entries}))"
        decision = Decision(True, "its names look like data, such as ids", hashed)
        yield Proposal(FieldPath(names), SeenField(), decision, "its values move to hashed names")


def leave_out_emptied(found: list[Proposal]) -> None:
    """Leaves out each object whose names are data, once nothing in its entries stays."""
    kept = [proposal.path for proposal in found if proposal.decision.keeps and proposal.field.values]
    for proposal in found:
        if (
            proposal.decision.keeps
            and not proposal.field.values
            and not any(path.lies_in(proposal.path) for path in kept)
        ):
            proposal.decision, proposal.allowed = (
                Decision(False, "its names look like data, such as ids"),
                None,
            )


def _map_type(entry: SeenField, by_field: dict[int, Proposal]) -> str | None:
    """The SQL type of what stays of an entry."""
    if entry.fields:
        inside = {name: _map_type(inner, by_field) for name, inner in entry.fields.items()}
        listed = ",".join(f"`{name}`:{kind}" for name, kind in inside.items() if kind)
        return None if not listed else f"array<struct<{listed}>>" if entry.arrays else f"struct<{listed}>"
    if not (proposal := by_field.get(id(entry))) or not _is_plain(proposal):
        return None
    kinds = set(map(type, entry.values))
    kind = "string" if str in kinds else "boolean" if kinds == {bool} else "double"
    return "array<" * entry.deepest + kind + ">" * entry.deepest


def _is_plain(proposal: Proposal) -> bool:
    """Whether it is kept, and its type and its names can be written in SQL."""
    below = proposal.path.names[proposal.path.names.index(EVERY_FIELD) + 1 :]
    return proposal.decision == KEEP and proposal.field.has_one_shape and all(map(str.isidentifier, below))
