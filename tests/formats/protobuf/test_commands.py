"""The commands that need no broker work from a `.proto` file."""

import json
from contextlib import closing

import pytest

from tests.formats.protobuf.support import PROTO3, classes, remove, replace
from tests.servers.workers import Workers

SCHEMA = (
    PROTO3
    + "message Refund { int32 n = 1; } message Order { int64 id = 1; string email = 2; bytes pin = 3; }"
)
RECORD = {"id": 7, "email": "canary@example.org", "pin": "eA=="}


@pytest.fixture
def commands(tmp_path):
    (tmp_path / "shop.proto").write_text(SCHEMA)
    (tmp_path / "orders.jsonl").write_text(json.dumps(RECORD))
    with closing(Workers(None, tmp_path)) as workers:
        yield workers


@pytest.mark.parametrize("framing", ["registry", "none"])
def test_check_explain_preview_and_test(commands, framing):
    source = {
        "topic": "in",
        "format": "protobuf",
        "schema": "shop.proto",
        "message": "Order",
        "framing": framing,
    }

    def pipeline(*steps):
        return commands.pipeline(source, "out", steps=steps, key="drop", headers="drop")

    def run(*arguments, status=0):
        worker = commands.start(*arguments).exits(status)
        return worker.stderr + worker.stdout if status else worker.stdout

    file = pipeline(remove("pin"), replace("email", "length(_value)"))
    run("check", file)
    assert "does not suit" in run("check", pipeline(replace("id", "pin + 1")), status=2)
    assert {("id", "kept"), ("pin", "removed")} <= {
        tuple(each.split()[:2]) for each in run("explain", file).splitlines()
    }
    assert json.loads(run("preview", file, "orders.jsonl", "--json"))["value"] == {"id": 7, "email": 18}
    derived = json.loads(run("preview", file, "--schemas"))["out-value"]
    assert [each.name for each in classes(derived)().DESCRIPTOR.fields] == ["id", "email"]
    case = {
        "name": "one",
        "input": {"value": RECORD},
        "outputs": [{"topic": "out", "value": {"id": 7, "email": 18}}],
    }
    file.with_suffix(".test.yaml").write_text(json.dumps({"cases": [case]}))
    run("test", file)


def test_init_drafts_a_pipeline_for_the_message_that_the_records_fit(commands):
    text = commands.start("init", "orders.jsonl", "--schema", "shop.proto").exits(0).stdout
    assert "format: protobuf" in text
    assert "message: shop.Order" in text
    (commands.folder / "draft.yaml").write_text(text)
    shown = commands.start("preview", "draft.yaml", "orders.jsonl", "--json", "--strict").exits(0).stdout
    assert "canary" not in shown + text
