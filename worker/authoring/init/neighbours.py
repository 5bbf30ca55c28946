"""Has `init` coarsen a number that the field beside it names as a latitude or a longitude."""

import re
from collections.abc import Iterator

from worker.authoring.init import words
from worker.authoring.init.decision import DEGREES, Decision, names_a_coordinate, personal
from worker.authoring.init.proposal import Proposal
from worker.authoring.init.survey import SeenField
from worker.authoring.init.words import Words, words_of
from worker.records.names import EVERY_FIELD

# The draft tests a reading's name with a pattern, since it may quote no sampled value.
_COORDINATE_NAME = "(?i)(^|[^a-z]|gps|(?-i:(?=L)))(lat|long?|lng)(itud|lon|lng|lat|[^a-z]|(?-i:[A-Z])|$)"


def coarsen_named_positions(proposals: list[Proposal]) -> None:
    """Coarsens positions such as {"name": "latitude", "value": 52.520008} among other readings."""
    for label in proposals:
        if not any(type(text) is str and _is_coordinate(text) for text in _few_values(label.field)):
            continue
        for proposal in _values_beside(label, proposals):
            name, field = label.path.names[-1], proposal.field
            why = f"it is a position where {label.path} says so"
            if (
                label.leaves_as_it_came
                and name.isidentifier()
                and not (field.arrays or label.field.arrays)
                and all(type(value) in (int, float) for value in field.values)
                and all(_is_matched(text) for text in label.field.values if _is_coordinate(str(text)))
                and EVERY_FIELD not in proposal.path.names
            ):
                test = f"_parent.`{name}` rlike '{_COORDINATE_NAME}'"
                proposal.decision = Decision(True, why, f"if({test}, bucket(_value, {DEGREES}), _value)")
                proposal.allowed = "its other readings stay as they are"
            else:
                proposal.decision = personal(why)


def _values_beside(label: Proposal, proposals: list[Proposal]) -> Iterator[Proposal]:
    for proposal in proposals:
        is_beside = proposal is not label and proposal.path.names[:-1] == label.path.names[:-1]
        if is_beside and proposal.leaves_as_it_came and words.VALUE.is_in(_name(proposal)):
            yield proposal


def _is_coordinate(text: str) -> bool:
    name = words_of(text)
    return name == ("long",) or names_a_coordinate(name[-2:])


def _is_matched(text: object) -> bool:
    return re.search(_COORDINATE_NAME, str(text)) is not None


def _few_values(field: SeenField) -> list[object]:
    return list(field.values) if len(field.values) <= 1_000 else []


def _name(proposal: Proposal) -> Words:
    return words_of(proposal.path.names[-1])
