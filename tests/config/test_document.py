"""Pipeline files as people paste and type them."""

import pytest

from tests.offline import load, mistakes


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("```yaml\nname: p", 1, "Markdown"),
        ("name:\xa0p\ninput: {topic: in}", 1, "no-break space"),
        ("steps:\n- field_remover: {remove: {names: [a,\xa0ssn]}}", 2, "U+00A0"),
        ("steps:\n- field_renamer: {ssn\u200b: a}", 2, "U+200B"),
        ("steps:\n- delete_record: {field: id, value: “u7”}", 2, "curly quotes"),
        ("headers:", 1, "'headers' has no value"),
    ],
)
def test_the_message_names_the_cause(text, line, cause):
    assert [each for each in mistakes(text) if each.startswith(f"{line}: ") and cause in each]


def test_prose_and_quoted_text_may_hold_anything():
    pipeline = load('description: “Daily”\nsteps: [field_adder: {field: a, value: "\xa0a"}]')
    assert pipeline.description == "“Daily”"
