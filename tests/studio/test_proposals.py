"""What the studio offers to write, what it warns of, and what it refuses."""

import json
from urllib.parse import parse_qsl

import pytest
from lxml import html

from tests.offline import SECRET
from tests.studio.test_app import Studio, words
from worker.authoring.cases import load_cases
from worker.records.paths import FieldPath

FRAME = "name: p\ninput: {topic: in}\nkey: drop\nheaders: drop\noutputs:\n  - topic: o\n"


@pytest.fixture
def opened(tmp_path, monkeypatch):
    monkeypatch.setenv("TAILRACE_HASH_SECRET", SECRET.decode())

    def open_studio(text, *records):
        (file := tmp_path / "p.yaml").write_text(text)
        (samples := tmp_path / "s.jsonl").write_text("\n".join(map(json.dumps, records)))
        studio = Studio(file, samples)
        assert not studio.page().find_class("mistake")
        return studio

    return open_studio


def dialog(studio, route="propose-field", **form):
    return html.fromstring(studio.post(route, **form).json["dialog"])


def warnings(studio, **form):
    return [item.text for item in dialog(studio, output=0, **form).iter("li")]


def sent(studio):
    rows = studio.page(view="records").find_class("message")[0].iter("tr")
    return [json.loads(words(row[1])) for row in rows if not words(row[0]).startswith("_kafka.")]


@pytest.mark.parametrize(
    "name",
    ["a.b", "a'\"`b", "a\nb", "a\rb", "a\0b", "a\x85b", "a\x7fb", "${HOME}", " a", "a,b", "_kafka", "*"],
)
def test_a_field_of_any_name_is_removed_kept_and_saved(opened, name):
    studio = opened(FRAME, record := {name: f"<{name}>", "z": 1})
    field = str(FieldPath((name,)))
    (route,) = studio.page(output=0, field=field).xpath("//form/@data-post")
    assert dict(parse_qsl(route.partition("?")[2]))["field"] == field
    studio.post("write", edit=studio.offer(route, action="remove"))
    assert sent(studio) == [1]
    studio.post("write", edit=studio.offer(route, action="keep"))
    assert studio.file.read_text() == FRAME
    studio.post("write", edit=studio.offer("propose-case", record=0, name=name))
    assert load_cases(studio.file.with_name("p.test.yaml")).cases[0].input.value == record


def test_hiding_says_where_the_value_still_leaves(opened):
    steps = "    steps: [field_renamer: {a: b}, field_adder: {field: c, expression: upper(b)}]\n"
    studio = opened(f"{FRAME}{steps}  - topic: other\n", {"a": "x"})
    assert warnings(studio, field="b", action="hash") == [
        "It still leaves unhidden through o, in c.",
        "It still leaves unhidden through other, in a, b.",  # A record without `a` keeps its own `b`.
    ]


def test_an_edit_is_tried_on_the_samples(opened):
    studio = opened(FRAME, {"n": 1, "id": "customer-7", "note": "customer-7"}, {"n": "many"})
    assert warnings(studio, field="n", action="hash") == []
    assert warnings(studio, field="n", action="coarsen", width="10") == [
        "Samples would fail in o step 1 (field_replacer) with CAST_INVALID_INPUT: 1 of the 2 tried."
    ]
    assert warnings(studio, field="id", action="remove") == [
        "The audit would find: o: the value of id is hidden, but still leaves in field note."
    ]


def test_steps_that_outputs_share_through_an_alias_are_left_alone(opened):
    studio = opened(
        f"{FRAME}    steps: &same [filter: a > 0]\n  - {{topic: other, steps: *same}}\n", {"a": 1}
    )
    assert "YAML alias" in words(dialog(studio, output=0, field="a", action="remove"))


def test_a_refusal_quotes_the_line_that_the_edit_would_make(opened):
    studio = opened(f"{FRAME}    steps: []\n    key: {{expression: a}}\n    tombstones: none\n", {"a": 1})
    refusal = dialog(studio, output=0, field="a", action="remove")
    assert "With this change" in words(refusal)
    assert "steps: [{field_remover" in words(refusal.find_class("lines")[0])


def test_a_refusal_names_the_treatment_that_would_stay(opened):
    studio = opened(FRAME + "steps: [field_remover: {remove: {prefixes: [x_]}}]", {"x_a": 1})
    assert "would still be removed" in words(dialog(studio, output=0, field="x_a", action="keep"))


def test_a_case_never_expects_a_failure_that_only_the_case_has(opened):
    studio = opened(FRAME + "steps: [field_adder: {field: n, expression: 1 / _kafka.offset}]", {}, {})
    assert "error: DIVIDE_BY_ZERO" in words(dialog(studio, "propose-case", record=0, name="the first"))
    assert "unlike here" in words(dialog(studio, "propose-case", record=1, name="the second"))


def test_undo_is_offered_only_while_it_can_work(opened):
    studio = opened(FRAME, {"a": 1})
    studio.post("write", edit=studio.offer(output=0, field="a", action="remove"))
    assert studio.page().xpath("//*[@id='undo']")
    studio.file.write_text(studio.file.read_text() + "# Mine.\n")
    assert not studio.page().xpath("//*[@id='undo']")


def test_an_aggregated_field_shows_its_windows_and_no_record_s_timestamp(opened):
    steps = "steps: [aggregate: {every: 1m, late: drop, fields: {total: sum(n)}}]\n"
    studio = opened(FRAME + steps, *[{"n": 2}] * 60)
    page = studio.page(output=0, field="total")
    assert [words(cell) for cell in page.find_class("values")[0][1]] == ["Window", "", "120"]
    assert not page.xpath("//*[@data-field='_kafka.timestamp']//path")
