"""The live audit, on an engine without a broker."""

import json
from types import SimpleNamespace

import pytest
from structlog.testing import capture_logs

from benchmarks.suite.audit import Record
from tests.authoring.public_apis import LATER_SHAPES, SHAPES, Invented
from tests.cli.test_init_public_apis import unlabelled
from tests.offline import SECRET, batch, engine
from worker.authoring.init.draft import draft_pipeline
from worker.authoring.init.reading import SampledInput
from worker.delivery import live_audit
from worker.delivery.live_audit import Budget, Inputs, LiveAudit
from worker.engine.engine import Engine
from worker.monitoring.metrics import Metrics, total
from worker.planning.loader import load_pipeline
from worker.planning.services import Services

EMAIL = "canary@example.org"
FRAME = "name: p\ninput: {topic: in}\n"
OUTPUT = "key: keep\nheaders: drop\noutputs: [{topic: out}]\n"


@pytest.fixture
def audited(tmp_path, monkeypatch):
    """Makes an audit with all the time that it needs. Its `see` returns the log lines."""
    monkeypatch.setattr(live_audit, "MOST_SAVED_SECONDS", 1e6)

    def make(text):
        (file := tmp_path / "p.yaml").write_text(text)
        built, metrics = Engine(load_pipeline(file, {}), Services(hash_secret=SECRET)), Metrics()
        audit = LiveAudit(built, metrics)

        def see(*records):
            rows = batch([json.dumps(record).encode() for record in records])
            outcome = built.process(rows)
            assert not outcome.failures
            with capture_logs() as lines:
                audit.see(outcome, Inputs([*map(Record, rows.values)], rows.headers))
            assert "canary" not in str(lines).lower()
            return lines

        return SimpleNamespace(see=see, metrics=metrics)

    return make


def replacing(field, expression):
    return f'steps: [{{field_replacer: {{field: {field}, expression: "{expression}"}}}}]\n'


@pytest.mark.parametrize(
    ("text", "record", "expected"),
    [
        ("", {"canary_field": EMAIL}, ("field *", "email address")),
        ("", {"acks": {EMAIL: 1}}, ("a name in *", "email address")),
        ("audit: {optional: [p.ssn]}", {"p": {"ssn": 12}}, ("field p.ssn", "name says")),
        ("", {"is_pregnant": True}, ("field *", "about health")),
        ("steps: [{explode: {field: vals}}]", {"vals": {"ssn": 12}}, ("field vals.*", "name says")),
        ("steps: [{explode: {field: vals}}]", {"vals": {"speed": 12, "email_verified": True}}, None),
        ("", {"customer": {"name": "Canary"}}, ("field *.*", "a name")),
        ("", {"email_verified": True, "ssn": None, "city": "Lyon", "os": {"name": "Unknown"}}, None),
        ("audit: {allow: [support]}", {"support": {"email": EMAIL}}, None),
        ("audit: {allow: [a]}\nsteps: [{field_renamer: {a: b}}]", {"a": EMAIL}, None),
        ("steps: [{field_renamer: {a: b}}]", {"a": EMAIL}, ("field b", "email address")),
        (replacing("email", "pseudonym(_value)"), {"email": EMAIL}, None),
        (replacing("people.email", "pseudonym(_value)"), {"people": [{"email": EMAIL}]}, None),
        (replacing("email", "'gone'"), {"email": EMAIL}, None),
        (replacing("email", "upper(_value)"), {"email": EMAIL}, ("field email", "email address")),
        (replacing("ip", "ip_prefix(_value)"), {"ip": "203.0.113.9"}, None),
        ("steps: [{field_replacer: {fields: {contains: [mail]}, expression: pseudonym(_value)}}]", {"work_email": EMAIL}, None),
        ("steps: [{field_replacer: {field: p.email, expression: pseudonym(_value)}}, {flatten: {}}]", {"p": {"email": EMAIL}}, None),
        ("steps: [{field_replacer: {field: p.email, expression: pseudonym(_value)}}, {merge: {field: p}}]", {"p": {"email": EMAIL}}, None),
        ("steps: [{when: n = 1, field_replacer: {field: email, expression: pseudonym(_value)}}]", {"n": 2, "email": EMAIL}, ("field email", "email address")),
        ("steps: [{parse_json: {field: b}}, {write_json: {field: b}}]", {"b": '{"ssn":1}'}, ("field b.*", "name says")),
        ("outputs: [{topic: out, tombstones: none, key: {expression: \"concat(a, '@example.org')\"}}]", {"a": "canary"}, ("the key", "email address")),
        ("outputs: [{topic: out, headers: {set: {phone: a}}}]", {"a": "canary"}, ("header phone", "phone number")),
    ],
)  # fmt: skip
def test_what_is_a_finding(audited, text, record, expected):
    audit = audited(FRAME + OUTPUT * ("outputs" not in text) + text)
    lines = audit.see(record)
    assert [line["place"] for line in lines] == ([expected[0]] if expected else [])
    assert bool(total(audit.metrics.audit_findings)) == bool(expected)
    if expected:
        assert expected[1] in lines[0]["reason"]
        assert audit.see(record) == []  # It is logged once.


def test_a_computed_topics_name_is_not_logged(audited):
    audit = audited(FRAME + "outputs: [{topic: {expression: \"concat('t.', a)\", matches: 't[.][a-z]+'}}]")
    assert len(audit.see({"a": "canary", "b": EMAIL})) == 1


def test_the_search_finds_a_rare_address_beside_an_allowed_one_without_the_sample(audited, monkeypatch):
    monkeypatch.setattr(LiveAudit, "_at_random", lambda *arguments: iter(()))
    audit = audited(FRAME + OUTPUT + "audit: {allow: [support]}")
    usual = [{"support": "help@example.org"}] * 400
    assert len(audit.see(*usual, usual[0] | {"new": EMAIL}, *usual)) == 1


def test_a_draft_has_no_finding(audited):
    for shape in (*SHAPES, *LATER_SHAPES):
        records = [unlabelled(shape(Invented(number)), {}) for number in range(3)]
        audit = audited(draft_pipeline(SampledInput(iter(records), {"topic": "in"}, set())))
        assert audit.see(*records) == [], shape.__name__


@pytest.mark.parametrize(
    ("selection", "more", "stopped"),
    [
        ("names: [p.pin]", "", ["p.pin"]),
        ("contains: [pin]", "", ["contains pin"]),
        ("names: [p.pin]", "audit: {optional: [p.pin]}", []),
    ],
)
def test_a_rule_that_stops_matching_shows_until_it_matches_again(audited, selection, more, stopped):
    audit = audited(f"{FRAME}{OUTPUT}steps: [{{field_remover: {{remove: {{{selection}}}}}}}]\n{more}")

    def shown():
        return [rule for (_, rule), value in audit.metrics.stopped_matching.read() if value]

    assert audit.see(*[{"p": {"pin": 1}, "pin": 1}] * 10) == []
    assert [line["rule"] for line in audit.see(*[{"p": {"code": 1}}] * 100)] == shown() == stopped
    audit.see({"p": {"pin": 1}})
    assert shown() == []


def test_a_rare_field_has_not_stopped(audited):
    audit = audited(FRAME + OUTPUT + "steps: [{field_remover: {remove: {names: [pin]}}}]")
    for _ in range(8):
        assert audit.see({"pin": 1}) + audit.see(*[{"n": 1}] * 100) == []


def test_a_budget_keeps_to_its_share_though_tasks_are_slow(monkeypatch):
    clock = SimpleNamespace(now=0.0, used=0.0)
    fake = SimpleNamespace(monotonic=lambda: clock.now, thread_time=lambda: clock.used)
    monkeypatch.setattr(live_audit, "time", fake)

    def task():
        clock.now, clock.used = clock.now + 0.1, clock.used + 0.1

    budget = Budget(0.01)
    for _ in range(20_000):
        clock.now += 0.01
        budget.spend_on(iter([task] * 5))
    assert clock.used / clock.now == pytest.approx(0.01, rel=0.1)


def test_a_record_that_has_failed_is_not_read_again():
    built = engine({"steps": [{"field_remover": {"remove": {"names": ["pin"]}}}]})
    rows = batch([b"not json"])
    outcome = built.process(rows)
    assert [failure.error for failure in outcome.failures] == ["INVALID_JSON"]
    with capture_logs() as lines:
        LiveAudit(built, Metrics()).see(outcome, Inputs([*map(Record, rows.values)], rows.headers))
    assert lines == []
