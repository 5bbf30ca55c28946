"""What `explain` says of each field and of each part of a message."""

import pytest

from tests.offline import engine
from worker.authoring.explained_fields import explained_fields


def explained(text, output=0):
    return {" ".join(fate).strip() for fate in explained_fields(engine(text).plan.branches[output], None)}


@pytest.mark.parametrize(
    ("expression", "label", "remark"),
    [
        ("pseudonym(email)", "hashed", ""),
        ("upper(pseudonym(email))", "hashed", ": hashed with the secret"),
        ("if(ok, sha2(email, 256), null)", "hashed", ": hashed without the secret"),
        ("mask(email)", "masked", ": masked"),
        ("concat('pseudonym(', email, ')')", "added", ""),
        ("concat(pseudonym(email), email)", "added", ": it does not hide email"),
        ("coalesce(pseudonym(email), phone)", "added", ": it does not hide phone"),
        ("concat(pseudonym(email), _kafka.key)", "added", ": it does not hide _kafka.key"),
    ],
)
def test_a_label_comes_from_the_expressions_tree(expression, label, remark):
    found = explained({"steps": [{"field_adder": {"field": "x", "expression": expression}}]})
    assert f"x {label} {expression}{remark}" in found


def test_a_value_stays_hidden_through_later_steps():
    steps = "[field_mapper: {fields: [id], into: h, hash: keyed}, field_replacer: {field: h, expression: upper(h)}]"
    assert "h hashed upper(h): hashed with the secret" in explained(f"steps: {steps}")


def test_a_field_is_followed_back_through_a_rename():
    found = explained("steps: [field_renamer: {user: who}, field_remover: {remove: {names: [who.pin]}}]")
    assert {"user.pin removed", "who.(any other) renamed from user.(any other)"} <= found


def test_a_star_reaches_named_fields_and_all_others():
    found = explained("steps: [field_remover: {remove: {names: [users.*.pin, users.root.id]}}]")
    assert {"users.root.pin removed", "users.(any other).pin removed", "users.root.(any other) kept"} <= found


@pytest.mark.parametrize(
    ("rule", "line"),
    [
        ("keep", "the timestamp kept"),
        ("now", "the timestamp replaced by the time of writing"),
        ("{expression: at}", "the timestamp replaced at"),
    ],
)
def test_the_timestamp_has_a_line(rule, line):
    assert line in explained(f"timestamp: {rule}")


def test_tombstones_show_their_route():
    routed = """
    input: {topic: [a, b]}
    compacted: true
    outputs: [{topic: x, when: _kafka.topic = 'a'}, {topic: y, when: otherwise}]
    """
    assert "tombstones kept only where _kafka.topic = 'a'" in explained(routed)
    assert "tombstones kept only where not (_kafka.topic = 'a')" in explained(routed, 1)


@pytest.mark.parametrize(("rule", "label"), [("erase", "removed"), ("ignore", "kept")])
def test_unmatched_says_what_becomes_of_the_earlier_version(rule, label):
    found = explained(f"outputs: [{{topic: x, when: consent, compacted: true, unmatched: {rule}}}]")
    assert {f"an unmatched key's past {label}", "tombstones kept only for keys that the topic holds"} <= found


def test_a_value_that_a_rename_may_not_overwrite_still_leaves():
    found = explained("steps: [{field_renamer: {email: contact}}, {field_renamer: {phone: contact}}]")
    assert "contact renamed from phone, or else email" in found
    assert "email removed" not in found
