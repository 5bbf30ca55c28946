"""The studio's routes, without a browser."""

import json
import shutil
from urllib.parse import parse_qsl

import pytest
from lxml import html
from typer.testing import CliRunner

from tests.offline import ROOT, SECRET
from worker.authoring.cases import differences, load_cases
from worker.authoring.samples import Position, Sample
from worker.cli.main import application as commands
from worker.cli.studio import Opener
from worker.cli.test import case_engine
from worker.formats.catalog import FORMATS
from worker.planning.loader import load_pipeline
from worker.schemas.registry import ReadOnlyRegistry
from worker.studio.app import application
from worker.studio.workspace import Workspace

OWN = "http://127.0.0.1:8123"
PIPELINE = """\
name: p  # Its name.
input: {topic: in}
steps:
  - {name: no tests, filter: kind != 'test'}
  - name: tidy
    field_remover: {remove: {names: [email], prefixes: [debug_]}}
  - {name: share, field_adder: {field: share, expression: 10 / n}}
key: drop
headers: drop
outputs:
  - {topic: rest, when: otherwise}
  - {topic: large, when: n > 4}
"""
MARKUP = '"><img src=x>'
RECORDS = [
    {"kind": "a", "n": 5, "email": "ann@example.org", "debug_x": 1, "note": "bob@example.org"},
    {"kind": "test", "n": 1},
    {"kind": "a", "n": 0},
    {"kind": MARKUP, "n": 2, MARKUP: MARKUP},
]


class Studio:
    def __init__(self, file, samples=None):
        self.file, self.samples = file, samples
        self.client = application(Workspace(Opener(file, {}, samples).project()), "token").test_client()

    def page(self, **place):
        while (answer := self.client.get("/token/regions", base_url=OWN, query_string=place).json)["busy"]:
            pass
        return html.fromstring(f"<div>{''.join(answer['regions'].values())}</div>")

    def post(self, route, **form):
        return self.client.post(f"/token/{route}", base_url=OWN, headers={"Origin": OWN}, data=form)

    def offer(self, route="propose-field", **form):
        answer = self.post(route, **form)
        assert answer.status_code == 200, answer.json
        return html.fromstring(answer.json["dialog"]).xpath("//*[@name='edit']/@value")[0]


def words(element):
    return " ".join(element.text_content().split())


@pytest.fixture
def studio(tmp_path, monkeypatch):
    monkeypatch.setenv("TAILRACE_HASH_SECRET", SECRET.decode())
    (file := tmp_path / "p.yaml").write_text(PIPELINE)
    (samples := tmp_path / "s.jsonl").write_text("\n".join(map(json.dumps, RECORDS)))
    return Studio(file, samples)


def test_only_its_own_page_gets_an_answer(studio):
    def status(method, path, **headers):
        return studio.client.open(path, method=method, base_url=OWN, headers=headers).status_code

    for path in ("/", "/regions", "/static/studio.js"):
        assert status("GET", f"/token{path}") == 200
        assert status("GET", path) == status("GET", f"/tokén{path}") == 403
        assert status("GET", f"/token{path}", Host="elsewhere.example:8123") == 403
        assert status("GET", f"/token{path}", Origin="http://127.0.0.1:9") == 403
    assert status("POST", "/token/undo") == status("POST", "/token/undo", Origin="null") == 403
    assert status("POST", "/token/undo", Origin=OWN) == 409
    assert (
        "default-src 'none'" in studio.client.get("/token/", base_url=OWN).headers["Content-Security-Policy"]
    )


def test_records_show_their_steps_and_stay_text(studio):
    steps = [[*map(words, studio.page(view="records", record=n).find_class("passage"))] for n in range(3)]
    assert 'tidy email "ann@example.org" removed debug_x 1 removed' in steps[0]
    assert "share share + 2.0" in steps[0]
    assert steps[1][-1].startswith("no tests dropped") and steps[2][-1].startswith("share failed")
    assert studio.page(view="records").xpath("//*[@id='audit']//a/@href")[0] == "#view=records&record=0"
    for place in (
        {"view": "records", "record": 3},
        {"output": 1, "field": MARKUP},
        {"output": 1, "field": "(any other)"},
    ):
        page = studio.page(**place)
        assert MARKUP in page.text_content() and not page.xpath("//img[@src='x']")


def test_what_is_sent_agrees_with_preview(studio):
    result = CliRunner().invoke(
        commands(["preview"]), ["preview", str(studio.file), str(studio.samples), "--json"]
    )
    printed = [line for line in map(json.loads, result.stdout.splitlines()) if "topic" in line]
    shown = [
        (
            message.get("data-topic"),
            {
                words(row[0]): json.loads(words(row[1]))
                for row in message.iter("tr")
                if "_kafka" not in words(row[0])
            },
        )
        for index in range(len(RECORDS))
        for message in studio.page(view="records", record=index).find_class("message")
    ]
    assert len(shown) == 2 and shown == [(line["topic"], line["value"]) for line in printed]


def test_a_field_shows_its_steps_and_values_whether_or_not_a_step_names_it(studio):
    assert "debug_x removed" in words(studio.page(output=0, field="(any other)"))
    assert "tidy remove email, prefix debug_" in words(
        studio.page(output=0, field="debug_x").find_class("way")[0]
    )
    page = studio.page(output=0, field="share")
    assert [step.text for step in page.find_class("way")[0].iter("b")] == ["share"]
    assert words(page.find_class("values")[0][1]) == "1 5 2.0"


def test_odd_samples_are_shown(studio):
    lines = [
        "[1]",
        "7",
        "null",
        "{}",
        "not JSON",
        '{"": 1, "*": {"a.b": [{"`": 1e999}]}, "kind": "a", "n": 9}',
        '{"kind": "\\ud800", "n": 9}',
    ]
    studio.samples.write_text("\n".join(lines))
    for index in range(len(lines)):
        assert (
            words(studio.page(view="records", record=index).find_class("title")[0]) == f"Record {index + 1}"
        )
    for link in studio.page(output=0, field="(any other)").xpath("//a[contains(@href, 'field=')]/@href"):
        assert studio.page(**dict(parse_qsl(link[1:]))).find_class("title")


def test_a_crash_is_not_shown_as_the_end_of_the_samples(studio, monkeypatch):
    monkeypatch.setattr("worker.authoring.audit.Audit.see", lambda audit, result: int("a record"))
    assert words(studio.page().find_class("problem")[0]) == "Tailrace met an unexpected ValueError"


def test_a_mistake_shows_until_it_is_mended(studio):
    studio.file.write_text(PIPELINE.replace("key: drop", "steps2: []\nkey: drop"))
    assert "p.yaml:8" in words(studio.page().find_class("mistake")[0])
    studio.file.write_text(PIPELINE.replace("steps:\n", "steps:\n  - include: more.yaml\n"))
    assert studio.page().find_class("mistake")
    studio.file.with_name("more.yaml").write_text("- field_remover: {remove: {names: [note]}}")
    assert studio.page().xpath("//*[@data-field='note']/@data-treatment") == ["removed"] * 2


def test_an_edit_is_shown_written_and_undone(studio):
    edit = studio.offer(output=1, field="kind", action="hash")
    assert studio.file.read_text() == PIPELINE
    studio.post("write", edit=edit)
    assert studio.page().xpath("//*[@data-field='kind']/@data-treatment") == ["kept", "hashed"]
    assert "when: otherwise, steps: [" in studio.file.read_text()
    studio.post("undo")
    assert studio.file.read_text() == PIPELINE
    assert sorted(file.name for file in studio.file.parent.iterdir()) == ["p.yaml", "s.jsonl"]


def test_a_newer_edit_is_never_overwritten(studio):
    edit = studio.offer(output=0, field="kind", action="remove")
    studio.file.write_text(newer := PIPELINE + "# Mine.\n")
    assert studio.post("write", edit=edit).status_code == 409 and studio.file.read_text() == newer
    assert studio.post("write", edit=studio.offer(output=0, field="kind", action="remove")).status_code == 200
    studio.file.write_text(newest := studio.file.read_text() + "# Mine too.\n")
    assert studio.post("undo").status_code == 409 and studio.file.read_text() == newest


def test_an_edit_says_what_it_lets_out_or_is_refused(studio):
    assert (
        "More leaves through rest: email"
        in studio.post("propose-field", output=0, field="email", action="keep").json["dialog"]
    )
    assert studio.post("propose-field", output=0, field="debug_x", action="keep").status_code == 409
    assert (
        studio.post("propose-field", output=0, field="n", action="coarsen", width="1) + (n").status_code
        == 409
    )


def test_an_expression_is_evaluated_without_the_environment(studio):
    def answer(expression):
        return studio.post("evaluate", expression=expression, record='{"n": 4}').json

    assert answer("n * 2") == {"value": "8"}
    assert "DIVIDE_BY_ZERO" in answer("n / 0")["error"] and "error" in answer("n +")
    assert SECRET.decode() not in str(answer("'${TAILRACE_HASH_SECRET}'"))


def test_saved_cases_pass_and_hold_no_real_secret(studio):
    studio.post("write", edit=studio.offer(output=0, field="kind", action="hash"))
    for index in range(len(RECORDS)):
        studio.post("write", edit=studio.offer("propose-case", record=index, name=f"case: {index}"))
    cases = load_cases(file := studio.file.with_name("p.test.yaml"))
    engine = case_engine(load_pipeline(studio.file), cases)
    assert [(len(case.outputs), case.error, differences(engine, case)) for case in cases.cases] == [
        (1, None, []),
        (0, None, []),
        (0, "DIVIDE_BY_ZERO", []),
        (1, None, []),
    ]
    assert SECRET.decode() not in file.read_text()
    for _ in RECORDS:
        studio.post("undo")
    assert not file.exists()


def test_live_records_are_read_by_the_registry_although_a_file_gives_the_schema(tmp_path, monkeypatch):
    (schema := tmp_path / "n.avsc").write_text(
        '{"type": "record", "name": "N", "fields": [{"name": "n", "type": "int"}]}'
    )
    (file := tmp_path / "p.yaml").write_text(
        "name: p\ninput: {topic: in, format: avro, schema: n.avsc}\noutputs: [{topic: o, format: json}]\n"
    )
    registry = ReadOnlyRegistry()
    registry.FIRST_ID = 7
    registry.add("in-value", FORMATS["avro"].read_schema_file(schema))
    monkeypatch.setattr("worker.jobs.services.open_registry", lambda settings: registry)
    live = [Sample(1, Position("in", 0, 0), None, b"\0\0\0\0\7\6", None, 0)]
    workspace = Workspace(Opener(file, {"schema_registry_url": OWN}, live=live).project())
    workspace.refresh()
    assert [sent.value for sent in workspace.run.results[0].sent] == [b'{"n":3}']


def test_state_is_replayed_for_a_record_and_for_its_case(tmp_path):
    for file in (ROOT / "pipelines").glob("noise-map.*"):
        shutil.copy(file, tmp_path)
    studio = Studio(tmp_path / "noise-map.yaml")
    page = studio.page(view="records", record=5)
    assert words(page.find_class("passage")[-1]).startswith("take out repeats held back")
    window = page.xpath("//figure//a/@href")[0].rpartition("=")[2]
    studio.post("write", edit=studio.offer("propose-case", record=window, name="a window"))
    assert load_cases(tmp_path / "noise-map.test.yaml").cases[-1].outputs[0].topic == "noise.map"
