"""`redact_names`, with a real spaCy model."""

import json

import pytest

import worker
from tests.offline import batch, engine, mistakes, sent
from tests.servers.names_model import require_model
from worker.sql.detectors.people import model

pytestmark = pytest.mark.xdist_group("names")  # One process loads the model.

STEPS = [{"field_replacer": {"field": "t", "expression": "redact_names(redact(_value))"}}]
CASES = {
    "Maria Garcia wrote from maria@example.com. Garcia wants a refund.": "<name> wrote from <email>. <name> wants a refund.",
    "Will Smith says he will pay on Monday in Berlin.": "<name> says he will pay on Monday in Berlin.",
    "my name is oksana, and I live at 221B Baker Street": "my name is <name>, and I live at <address>",
    "Forward it to Dr. Quennell.": "Forward it to Dr. <name>.",
    "The parcel came late. Please refund my order.": "The parcel came late. Please refund my order.",
    "": "",
    None: None,
}


def redacted(texts):
    require_model()
    outcome = engine({"steps": STEPS}).process(batch([{"t": text} for text in texts]))
    return [json.loads(value)["t"] for _, value in sent(outcome)["out"]]


def test_names_go_alike_in_a_batch_and_alone():
    assert redacted(CASES) == [*CASES.values()]
    assert [redacted([text])[0] for text in CASES] == [*CASES.values()]


def test_a_long_or_hostile_text_is_read_to_its_end():
    for start in ("It came late. " * 400, "(" * 20_000, "a" * 20_000):
        assert redacted([f"{start} Please ask Maria Garcia."]) == [f"{start} Please ask <name>."]


def test_the_model_keeps_no_words():
    redacted(["Zyxwvut Qponmlk wrote."])
    assert "Qponmlk" not in model().vocab.strings


def test_a_missing_model_is_refused_at_load_with_the_command(monkeypatch):
    monkeypatch.setenv("TAILRACE_NAMES_MODEL", "xx_absent_sm")
    [mistake] = mistakes({"steps": STEPS})
    assert "python -m spacy download xx_absent_sm" in mistake


def test_a_model_that_finds_no_people_is_refused(monkeypatch):
    monkeypatch.setenv("TAILRACE_NAMES_MODEL", "blank:en")
    with pytest.raises(worker.ExpressionError, match="finds no people"):
        worker.evaluate("redact_names(t)")


@pytest.mark.slow
def test_names_go_through_run(kafka, workers):
    require_model()
    source, out = kafka.topic(), kafka.topic()
    kafka.write(source, [json.dumps({"t": text}).encode() for text in CASES])
    running = workers.start("run", workers.pipeline(source, out, steps=STEPS, key="drop", headers="drop"))
    running.until(lambda: len(kafka.records(out)) == len(CASES))
    running.stop()
    assert {record["t"] for record in kafka.records(out)} == set(CASES.values())
