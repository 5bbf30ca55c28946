"""An edit changes only its own characters of a pipeline file, in any of YAML's layouts."""

import pytest

from worker.studio.field_edits import edited

STEP = "field_remover: {remove: {names: [a]}}"
OUT = "outputs: [{topic: o}]\n"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "outputs:\n  - topic: o  # é\n\n# End\n",
            f"outputs:\n  - topic: o  # é\n    steps:\n      - {STEP}\n\n# End\n",
        ),
        ("outputs:\r\n- topic: o", f"outputs:\r\n- topic: o\r\n  steps:\r\n    - {STEP}\r\n"),
        (
            "outputs:\n- steps:\n  - filter: |\n      x\n  topic: o\n",
            f"outputs:\n- steps:\n  - filter: |\n      x\n  - {STEP}\n  topic: o\n",
        ),
        (
            "outputs:\n- steps:  # None yet.\n  topic: o\n",
            f"outputs:\n- steps:  # None yet.\n    - {STEP}\n  topic: o\n",
        ),
        (OUT, f"outputs: [{{topic: o, steps: [{{{STEP}}}]}}]\n"),
        ("outputs: [{steps: []}]", f"outputs: [{{steps: [{{{STEP}}}]}}]"),
        ("outputs: [{steps: [filter: x]}] # c", f"outputs: [{{steps: [filter: x, {{{STEP}}}]}}] # c"),
    ],
)
def test_hiding_adds_a_last_step(before, after):
    assert edited(before, 0, "a", "remove", "") == after


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "steps:\n- field_remover: {remove: {names: [b, A, c]}}  # c\n",
            "steps:\n- field_remover: {remove: {names: [b, c]}}  # c\n",
        ),
        (
            "steps:\n- field_remover: {remove: {names: [a], prefixes: [x]}}\n",
            "steps:\n- field_remover: {remove: {prefixes: [x]}}\n",
        ),
        (f"steps:\n- name: n\n  {STEP}\n# c\n- filter: x\n", "steps:\n# c\n- filter: x\n"),
        ("steps:\n- field_remover: {remove: {names: a}}\n- filter: x\n", "steps:\n- filter: x\n"),
        (f"# c\nsteps:\n- {STEP}\n", "# c\n"),
        (
            "steps:\n- field_replacer:\n  - {field: a, value: 1}  # a\n  - {field: b, value: 1}  # b\n",
            "steps:\n- field_replacer:\n  - {field: b, value: 1}  # b\n",
        ),
        (
            "steps:\n- field_replacer: {fields: [b, a], value: 1}\n",
            "steps:\n- field_replacer: {fields: [b], value: 1}\n",
        ),
        ("steps:\n- filter: x\n- field_replacer: {field: a, value: 1}\n", "steps:\n- filter: x\n"),
        (
            "steps:\n- field_remover:\n    keep:\n      values:\n        - b  # b\n        # - c\n",
            "steps:\n- field_remover:\n    keep:\n      values:\n        - b  # b\n        - a\n        # - c\n",
        ),
    ],
)
def test_keeping_takes_the_rules_back(before, after):
    assert edited(before + OUT, 0, "a", "keep", "") == after + OUT


def test_keeping_a_case_sensitive_name_leaves_its_twin_removed():
    text = OUT + "steps: [field_remover: {remove: {names: [a, A]}}]"
    assert edited(text, 0, "a", "keep", "", case_sensitive=True) == text.replace("a, A", "A")
