"""Drafts for records in the shapes of public APIs let out nothing personal, and keep most of the rest."""

import json

import pytest

from tests.authoring.public_apis import LATER_SHAPES, SHAPES, Either, Invented, Personal
from tests.cli.test_init import at, contents, drafted
from tests.cli.test_sensitive_fields import FRAME, findings


def unlabelled(value, labels, path=""):
    """The plain value. Each path's label goes into `labels`."""
    if isinstance(value, dict):
        return {name: unlabelled(inner, labels, f"{path}.{name}") for name, inner in value.items()}
    if isinstance(value, list):
        return [unlabelled(inner, labels, path) for inner in value]
    is_labelled = isinstance(value, Personal | Either)
    labels.setdefault(type(value) if is_labelled else None, set()).add(path[1:])
    return value.value if is_labelled else value


def judged(tailrace, shape):
    """The personal paths that leave, the harmless ones that do not stay, and all the harmless ones."""
    labels = {}
    records = [unlabelled(shape(Invented(number)), labels) for number in range(40)]
    text, results = drafted(tailrace, map(json.dumps, records))
    leaked = set()
    for record, result in zip(records, results, strict=True):
        texts = "\n".join([text, *map(str, contents(result))])
        for path in labels[Personal]:
            for value in at(record, path):
                if value in at(result, path) or (len(str(value)) > 5 and str(value) in texts):
                    leaked.add(path)
    lost = {path for path in labels[None] if at(results, path) != at(records, path)}
    return leaked, lost, labels[None]


@pytest.mark.parametrize("shape", SHAPES, ids=lambda shape: shape.__name__)
def test_nothing_personal_leaves_and_four_in_five_harmless_fields_stay(tailrace, shape):
    leaked, lost, harmless = judged(tailrace, shape)
    assert not leaked
    assert 5 * len(lost) <= len(harmless), lost


def test_nothing_personal_leaves_from_shapes_that_the_rules_were_not_written_for(tailrace):
    leaked, lost, harmless = zip(*(judged(tailrace, shape) for shape in LATER_SHAPES), strict=True)
    assert not any(leaked)
    assert sum(map(len, harmless)) - sum(map(len, lost)) >= 37, lost  # Of 47, as the manual says.


@pytest.mark.parametrize(
    ("value", "count"), [("Unknown", 0), ("N/A", 0), ("not set", 0), ("Okonkwo", 2), ("Unknown Okonkwo", 2)]
)
def test_a_common_word_in_two_fields_is_no_finding(tailrace, pipeline, value, count):
    file = pipeline(FRAME + "steps: [{field_remover: {remove: {names: [owner]}}}]")
    assert len(findings(tailrace, file, {"owner": value, "os": value, "note": f"is {value}"})) == count


@pytest.mark.parametrize(
    ("name", "text", "stays"),
    [
        ("status", "Ana Silva", False),
        ("status", "call Dr. Patel", False),
        ("category", "for Maria", False),
        ("status", "In Progress", True),
        ("category", "Food and Drink", True),
        ("event", "Wishlist Shared", True),
        ("country", "South Africa", True),
    ],
)
def test_a_label_is_left_out_if_it_is_written_as_a_name_is(tailrace, name, text, stays):
    _, results = drafted(tailrace, [json.dumps({name: value, "count": 1}) for value in ("open", text)])
    assert (name in results[0]) == stays
