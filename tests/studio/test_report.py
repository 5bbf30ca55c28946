"""`explain --html`."""

import json

import pytest
from lxml import html
from typer.testing import CliRunner

from tests.offline import ROOT
from worker.cli.main import application
from worker.records.errors import SetupError

SHIPPED = sorted(file for file in (ROOT / "pipelines").glob("*.yaml") if ".test" not in file.name)


def explain(*arguments):
    return CliRunner().invoke(
        application(["explain"]), ["explain", *map(str, arguments)], catch_exceptions=False
    )


@pytest.mark.parametrize("file", SHIPPED, ids=lambda file: file.stem)
def test_the_report_shows_the_inventory_and_loads_nothing(file):
    page = html.fromstring(explain(file, "--html").stdout)
    outputs = json.loads(explain(file, "--json").stdout)["outputs"]
    for section, output in zip(page.find_class("output"), outputs, strict=True):
        drawn = {
            row.get("data-field"): row.get("data-treatment") for row in section.xpath(".//*[@data-field]")
        }
        listed = {entry["field"]: entry["treatment"] for entry in output["fields"] + output["message"]}
        assert listed.items() <= drawn.items()
        assert {"_kafka.key", "_kafka.headers", "_kafka.timestamp"} <= drawn.keys()
        removed = [name for name, treatment in drawn.items() if treatment == "removed"]
        assert section.xpath(".//*[@class='gone']/code/text()") == removed
    assert not page.xpath("//script | //*[@src] | //*[@href]")
    assert page.get_element_by_id("erasure").xpath(".//li")


def test_the_report_lists_what_changed_as_text(tmp_path):
    frame = "name: p\ninput: {topic: in}\nkey: drop\nheaders: drop\noutputs: [{topic: out}]\n"
    (old := tmp_path / "old.yaml").write_text(frame + "steps: [field_remover: {keep: {names: [a]}}]")
    (new := tmp_path / "new.yaml").write_text(frame + "steps: [field_remover: {keep: {names: [a, <img>]}}]")
    result = explain(new, "--html", "--diff", old)
    page = html.fromstring(result.stdout)
    assert result.exit_code == 1 and not page.xpath("//img")
    assert [item.text for item in page.xpath("//*[@id='changes']//li")] == explain(
        new, "--diff", old
    ).stdout.splitlines()
    assert explain(old, "--html", "--diff", old).exit_code == 0


def test_the_report_names_its_extra(monkeypatch):
    monkeypatch.setattr("worker.extras.find_spec", lambda module: None)
    with pytest.raises(SetupError, match=r"tailrace\[studio\]"):
        explain(SHIPPED[0], "--html")
