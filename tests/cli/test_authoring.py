"""`check`, `test`, `explain`, `schema` and `eval`."""

import json
from xml.etree import ElementTree

import pytest

from tests.offline import ROOT
from worker.cli.main import COMMANDS

SHIPPED = sorted((ROOT / "pipelines").glob("*.yaml"))


def test_the_shipped_pipelines_are_sound_and_pass_their_cases_without_a_secret(tailrace, monkeypatch):
    monkeypatch.delenv("TAILRACE_HASH_SECRET")
    assert tailrace("check", *SHIPPED).status == 0
    assert tailrace("test", *SHIPPED).status == 0


def test_the_shipped_pipelines_point_editors_at_todays_schema(tailrace):
    assert tailrace("schema").out == (ROOT / "pipelines" / "pipeline.schema.json").read_text(), (
        "Run `make docs`"
    )
    for file in SHIPPED:
        assert ".test" in file.suffixes or "$schema=pipeline.schema.json" in file.read_text()


def test_check_reports_every_file(tailrace, pipeline):
    status, out, err = tailrace("check", pipeline("cach: true", "a.yaml"), pipeline("", "b.yaml"), "c.yaml")
    assert (status, out) == (2, "b.yaml: ok\n")
    assert err.startswith(
        "a.yaml:4: unknown key 'cach'; did you mean 'cache'?\nc.yaml:1: the file cannot be read"
    )


@pytest.mark.parametrize(
    ("second", "mistake"),
    [
        ("name: p\ninput: {topic: b}", "b.yaml:1: a.yaml has the name 'p' too"),
        ("name: p\ninput: {topic: b, group: g}", "b.yaml:1: a.yaml has the name 'p' too"),
        ("name: q\ninput: {topic: b, group: p}", "b.yaml:2: a.yaml has the consumer group 'p' too"),
    ],
)
def test_check_refuses_two_files_with_one_name_or_group(tailrace, pipeline, tmp_path, second, mistake):
    (tmp_path / "b.yaml").write_text(second + "\noutputs: [{topic: out}]")
    status, _, err = tailrace("check", pipeline("", "a.yaml"), "b.yaml")
    assert (status, err[: len(mistake)]) == (2, mistake)
    assert tailrace("check", "a.yaml", tmp_path / "a.yaml").status == 0


def test_a_failing_case_shows_each_field_that_differs(tailrace, pipeline, tmp_path):
    (tmp_path / "p.test.yaml").write_text("""
cases:
  - name: wrong <on purpose>
    input: {key: k, value: {a: {b: 1}, same: 7.2500, extra: 40}}
    outputs: [{topic: out, key: j, value: {a: {b: 1.0}, same: 7.25}}, {topic: other, value: {}}]
""")
    status, out, _ = tailrace("test", pipeline(""), "--junit", "report.xml")
    differences = [
        'out: key: expected "j", got "k"',
        "out: value.a.b: expected 1.0, got 1",
        "out: value.extra: expected no such field, got 40",
        "other: expected a message, but got none",
    ]
    assert status == 1
    assert [line.strip() for line in out.splitlines()[2:6]] == differences
    [case] = ElementTree.parse(tmp_path / "report.xml").iter("testcase")
    assert (case.get("name"), case.find("failure").text.splitlines()) == ("wrong <on purpose>", differences)


def test_cases_can_stand_in_for_a_lookups_topic(tailrace, pipeline, tmp_path):
    (tmp_path / "p.test.yaml").write_text("""
tables: {sites: [{key: 4, value: {city: Lyon}}]}
cases: [{name: found, input: {value: {k: 4}}, outputs: [{topic: out, value: {k: 4, site: {city: Lyon}}}]}]
""")
    assert tailrace("test", pipeline("steps: [lookup: {topic: sites, match: k, into: site}]")).status == 0


def test_finding_no_case_is_a_failure(tailrace, pipeline, tmp_path):
    assert tailrace("test", pipeline("")).status == 1
    (tmp_path / "p.test.yaml").write_text("cases: []")
    assert tailrace("test", pipeline("")).status == 2


def rows(text):
    return {" ".join(line.split()) for line in text.splitlines()}


def test_explain_gives_each_fields_fate_in_each_output(tailrace, monkeypatch):
    monkeypatch.delenv("TAILRACE_HASH_SECRET")
    _, public, alerts = tailrace("explain", ROOT / "pipelines" / "sensor-anonymization.yaml").out.split(
        "Output "
    )
    both = {"sensor hashed keyed hash of sensorId", "operator_name removed", "the headers removed"}
    both |= {"the key hashed pseudonym(_kafka.key)", "pressure replaced round(pressure * 100)"}
    assert rows(public) >= both | {
        "(any other) kept",
        "site.lat coarsened bucket(_value, 0.1): put into buckets of 0.1",
    }
    assert rows(alerts) >= both | {
        "(any other) removed",
        "site.lat removed",
        "timestamp coarsened bucket(_value, 60000): put into buckets of 60000",
    }


def test_explain_lists_all_of_an_avro_schemas_fields(tailrace):
    found = rows(tailrace("explain", ROOT / "pipelines" / "payment-masking.yaml").out)
    assert found >= {"amount kept", "payer.country kept", "card_number removed but goes into card_ending"}
    assert not any("any other" in row for row in found)


def test_explain_follows_a_lookups_row(tailrace, pipeline):
    steps = "[lookup: {topic: t, match: k, into: site}, field_renamer: {site.city: city}]"
    assert "city added row of t" in rows(tailrace("explain", pipeline(f"steps: {steps}")).out)


def test_a_diff_fails_only_if_more_leaves(tailrace, pipeline, monkeypatch):
    monkeypatch.delenv("TAILRACE_HASH_SECRET")
    hiding = pipeline(
        "key: keep\nheaders: keep\nsteps: [field_mapper: {fields: [a], into: a, hash: keyed}]", "a.yaml"
    )
    assert tailrace("explain", hiding, "--diff", pipeline(""))[:2] == (
        0,
        "Nothing leaves that did not in p.yaml.\n",
    )
    status, out, _ = tailrace("explain", pipeline(""), "--diff", hiding)
    assert (status, out) == (1, "out: a leaves less hidden: as it is, and before hashed with the secret\n")


def test_a_chart_keeps_users_text_as_text(tailrace, pipeline):
    out = tailrace("explain", pipeline("""steps:\n- filter: a = '"]<b>'"""), "--mermaid").out
    assert """own0_0{{"pass only if a = '#34;#93;#60;b#62;'"}}""" in out


def test_eval_gives_one_result_a_record(tailrace):
    status, out, err = tailrace("eval", "10 / n", stdin='{"n":4}\n{"n":0}\n{}\n')
    assert (status, out, err.split("]")[0]) == (1, "2.5\nnull\n", "line 2: [DIVIDE_BY_ZERO")
    assert tailrace("eval", "uper(a)").status == 2
    assert tailrace("eval", "n") == (0, "", "The input has no records.\n")
    assert "Markdown" in tailrace("eval", "n", stdin="```json").err


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(tailrace, command):
    assert f"Example: tailrace {command}" in tailrace(command, "--help").out


def test_the_version_and_the_schema_are_printed(tailrace):
    assert tailrace("--version").out.startswith("tailrace 0.")
    assert json.loads(tailrace("schema").out)["required"] == ["name", "input", "outputs"]
