"""Judges numbers whose own names say nothing, by the fields around them."""

import re
from collections.abc import Iterator

from worker.authoring.init import words
from worker.authoring.init.judgement import DEGREES, KEEP, Judgement, names_a_coordinate, personal
from worker.authoring.init.proposal import Proposal
from worker.authoring.init.survey import SeenField
from worker.authoring.init.words import Words, words_of
from worker.records.names import EVERY_FIELD

# The draft tests a reading's name with a pattern, since it may quote no sampled value.
_COORDINATE_NAME = "(?i)(^|[^a-z]|gps|(?-i:(?=L)))(lat|long?|lng)(itud|lon|lng|lat|[^a-z]|(?-i:[A-Z])|$)"
# Fewer values, or fewer repeats of each, could go together by chance.
_FEWEST_VALUES, _FEWEST_REPEATS = 3, 3


def hash_second_ids(proposals: list[Proposal]) -> None:
    """A whole number that always goes with one id or name, and with no other, tells as much as that does."""
    hidden = {
        _rows(each.field): each.path
        for each in reversed(proposals)
        if each.judgement.is_personal and _has_repeats(each.field)
    }
    for each in proposals:
        name, field = _name(each), each.field
        if (
            each.judgement == KEEP
            and field.depths == {0}
            and field.has_one_shape
            and EVERY_FIELD not in each.path.names
            and not (words.MEASUREMENT.is_in(name) or words.TIME.is_in(name) or words.LABEL.ends(name))
            and all(type(value) is int for value in field.values)
            and (other := hidden.get(_rows(field)))
        ):
            why = f"it looks like an id, since each value goes with one of {other}"
            each.judgement = Judgement(True, why, "pseudonym(_value)", is_personal=True)


def coarsen_named_positions(proposals: list[Proposal]) -> None:
    """As in {"name": "latitude", "value": 52.520008}, where other records hold other readings."""
    for label in proposals:
        if not any(type(text) is str and _is_coordinate(text) for text in _few_values(label.field)):
            continue
        for each in _values_beside(label, proposals):
            name, field = label.path.names[-1], each.field
            why = f"it is a position where {label.path} says so"
            if (
                label.leaves_as_it_came
                and name.isidentifier()
                and not (field.arrays or label.field.arrays)
                and all(type(value) in (int, float) for value in field.values)
                and all(_is_matched(text) for text in label.field.values if _is_coordinate(str(text)))
                and EVERY_FIELD not in each.path.names
            ):
                test = f"_parent.`{name}` rlike '{_COORDINATE_NAME}'"
                each.judgement = Judgement(True, why, f"if({test}, bucket(_value, {DEGREES}), _value)")
                each.allowed = "its other readings stay as they are"
            else:
                each.judgement = personal(why)


def _values_beside(label: Proposal, proposals: list[Proposal]) -> Iterator[Proposal]:
    for each in proposals:
        is_beside = each is not label and each.path.names[:-1] == label.path.names[:-1]
        if is_beside and each.leaves_as_it_came and words.VALUE.is_in(_name(each)):
            yield each


def _is_coordinate(text: str) -> bool:
    name = words_of(text)
    return name == ("long",) or names_a_coordinate(name[-2:])


def _is_matched(text: object) -> bool:
    return re.search(_COORDINATE_NAME, str(text)) is not None


def _few_values(field: SeenField) -> list[object]:
    return list(field.values) if len(field.values) <= 1_000 else []


def _name(proposal: Proposal) -> Words:
    return words_of(proposal.path.names[-1])


def _has_repeats(field: SeenField) -> bool:
    return _FEWEST_VALUES <= len(field.values) <= field.total / _FEWEST_REPEATS


def _rows(field: SeenField) -> tuple[tuple[int, ...], ...]:
    """The records, grouped by their value."""
    return tuple(map(tuple, field.values.values()))
