"""Walks the fields that `init` has seen, and proposes to keep, hide or leave out each one."""

from collections.abc import Iterator
from dataclasses import dataclass

from worker.authoring.init.decision import KEEP, Decision, FieldJudge, personal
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
    parent: SeenField, sensitive: SensitiveFields, names: tuple[str, ...] = ()
) -> Iterator[Proposal]:
    """Proposes for each field within an object."""
    withheld = data_names(names[-1] if names else "", parent)
    for name, field in parent.fields.items():
        if name not in withheld:
            yield from _of_field(FieldPath((*names, name)), field, parent, sensitive)
    if withheld:
        yield from _keyed_object(parent, sensitive, names, withheld)


def _of_field(
    path: FieldPath, field: SeenField, parent: SeenField, sensitive: SensitiveFields
) -> Iterator[Proposal]:
    if field.fields:
        if field.values:
            yield Proposal(path, field, Decision(False, "this stands for where it was no object"))
        yield from proposals(field, sensitive, path.names)
    elif found := sensitive.find(path):
        holder, why = found
        yield Proposal(path, field, personal(why if holder == path else f"it lies in {holder}, and {why}"))
    elif field.objects and field.values:
        yield Proposal(path, field, Decision(False, "it is sometimes an object"))
    else:
        yield Proposal(path, field, FieldJudge(path.names, field, parent).decision())


def _keyed_object(
    parent: SeenField, sensitive: SensitiveFields, names: tuple[str, ...], keys: set[str]
) -> Iterator[Proposal]:
    """Proposes for an object whose names are data. Its numbers can stay, under pseudonyms of the names."""
    entry = SeenField()
    for name, field in parent.fields.items():
        if name in keys:
            entry.merge(field)
    can_stay = (
        bool(names)
        and EVERY_FIELD not in names
        and keys == parent.fields.keys()
        and not (parent.arrays or parent.values)
        and not any(sensitive.find(FieldPath((*names, name))) for name in keys)
    )
    inside = list(_of_field(FieldPath((*names, EVERY_FIELD)), entry, SeenField(), sensitive))
    for proposal in inside:
        if proposal.decision.keeps and not (can_stay and proposal.decision == KEEP):
            why = "it lies under names that look like data"
            proposal.decision = proposal.decision._replace(keeps=False, expression=None, why=why)
    yield from inside
    if any(proposal.decision.keeps for proposal in inside):
        hashed = "transform_keys(_value, (name, entry) -> pseudonym(name))"
        decision = Decision(True, "its names look like data, such as ids", hashed)
        yield Proposal(FieldPath(names), SeenField(), decision, "its values move to hashed names")
