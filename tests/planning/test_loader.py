"""The pipeline file, and what its author is told about mistakes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.offline import ROOT, SECRET, batch, load, load_exactly, mistakes
from worker.config.mistakes import PipelineMistakes
from worker.engine.engine import Engine
from worker.planning.services import Services

SHIPPED = (ROOT / "pipelines" / "sensor-anonymization.yaml").read_text()


def test_all_mistakes_are_reported_together_with_their_lines():
    text = b"""name: demo
input: {topic: in}
steps:
  - field_remover:
      remove: {sufixes: [_raw]}
  - field_replacer: {field: zip, value: 012345}
  - filter: uper(name) = 'A'
cache: true
cache: false
outputs:
  - topic: in
"""
    assert mistakes(text, load_exactly) == [
        "5: unknown key 'sufixes'; did you mean 'suffixes'?",
        '6: 012345 has a leading zero; write "012345" for the text or 12345 for the number',
        "7: 'filter': unknown function 'uper'; did you mean 'upper'?\nuper(name) = 'A'\n^",
        "9: 'cache' is already on line 8; keep one of them",
        "11: 'in' is also the input, so records would go in circles; use another topic",
        "11: output 'in' lies below a field_remover, but its key is not stated, and keys often hold what is "
        "hidden; add key: keep, key: drop or key: {expression: pseudonym(_kafka.key)}",
        "11: output 'in' lies below a field_remover, but its headers are not stated, and they may hold what is "
        "hidden; add headers: drop, headers: keep or headers: {keep: [names]}",
    ]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("steps: [field_remover: {keep: {names: [a]}, remove: {names: [b]}}]", "cannot go together"),
        ("steps: [field_remover: {remove: {regexes: ['(']}}]", "Java regular expression"),
        ("steps: [field_remover: {remove: {names: ['a..b']}}]", "is not a field path"),
        ("steps: [{name: nothing}]", "the step has no processor"),
        ("steps: [filter: sum(a) > 1]", "'sum' is an aggregate function"),
        ("steps: [filter: _value > 1]", "_value exists only"),
        ("steps: [filter: _kafka.ofset > 1]", "use _kafka.offset"),
        ("key: {expression: id}", "add tombstones: deletes or tombstones: none"),
        ("key: drop\ncompacted: true", "it needs keys"),
        ("dead_letter: {topic: out}", "also an output"),
        ("timezone: Mars/Olympus", "is not a time zone"),
        ("cache: yes", "write true or false"),
        ("name: ${UNSET}", "the variable UNSET is not set"),
        ("steps:\n\t- filter: a", "indent with spaces"),
        ("description: " + "x" * 2**20, "larger than 1 MiB"),
        ("description: " + "[" * 500 + "]" * 500, "nested more than 50 deep"),
    ],
    ids=lambda each: each[:30],
)
def test_a_mistake_is_named(text, problem):
    [mistake] = mistakes(text)
    assert problem in mistake


def test_headers_must_be_stated_beside_a_keyed_hash():
    found = mistakes(SHIPPED.replace("headers: drop", "").encode(), load_exactly)
    assert ["headers are not stated" in each for each in found] == [True, True]


@pytest.mark.parametrize("value", ["0042", "*a: \"b' #c", "true"])
def test_a_variable_is_filled_after_parsing_and_stays_text(value):
    pipeline = load("hash_scope: ${SALT}\nname: ${UNSET:-fallback}", {"SALT": value})
    assert (pipeline.outputs[0].hash_scope, pipeline.name) == (value, "fallback")


def test_a_variable_is_filled_in_a_regex_and_stays_in_the_text_of_an_expression():
    text = "steps:\n- filter: a = '${X}'\n- field_remover: {remove: {regexes: ['\\Q${X}\\E']}}"
    first, second = load(text, {"X": "filled"}).steps
    assert (first.options, second.options.remove.regexes) == ("a = '${X}'", ["\\Qfilled\\E"])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_is_the_same_pipeline(encoding):
    saved = load_exactly(SHIPPED.replace("\n", "\r\n").encode(encoding))
    assert saved.model_dump(warnings=False) == load_exactly(SHIPPED.encode()).model_dump(warnings=False)


WORDS = st.sampled_from(
    [
        *SHIPPED.split(),
        *[
            "[",
            "]",
            "{",
            "}",
            ",",
            ":",
            "-",
            "?",
            "&",
            "*",
            "!",
            "|",
            ">",
            "'",
            '"',
            "#",
            "${",
            "null",
            "0x",
            "1e999",
            "lookup:",
            "when:",
            "format:",
            "avro",
        ],
        "\n",
    ]
)


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(st.tuples(st.integers(0, len(SHIPPED)), st.integers(0, 12), WORDS), min_size=1, max_size=3))
def test_any_edit_gives_a_pipeline_or_its_mistakes(edits):
    text = SHIPPED
    for at, length, word in edits:
        text = text[:at] + word + text[at + length :]
    try:
        pipeline = load_exactly(text.encode())
    except PipelineMistakes as found:
        assert found.mistakes
    else:
        records = (ROOT / "pipelines" / "sensors.jsonl").read_bytes().splitlines()
        failures = Engine(pipeline, Services(SECRET)).process(batch(records)).failures
        assert "INTERNAL_ERROR" not in [failure.error for failure in failures]
