"""A step that is defined in one place, and that nothing else knows, works in every command."""

import json
import os
import subprocess
import sys

import pytest

from tests.formats.avro.support import record
from tests.offline import ROOT
from tests.servers.client import unique

STEP = {"length_only": "user.name"}
STATED = {"key": "keep", "headers": "drop"}


@pytest.fixture
def tailrace(tmp_path):
    name = unique("step")

    def run(command, *flags, source=None, target="out", stdin="", status=0, step="length_only", **keys):
        pipeline = {"name": name, "input": source or {"topic": "in"}, "outputs": [{"topic": target}], **keys}
        (file := tmp_path / "pipeline.yaml").write_text(json.dumps(pipeline))
        ended = subprocess.run(
            [sys.executable, "-m", f"tests.processors.{step}", command, file, *flags],
            env=os.environ | {"PYTHONPATH": str(ROOT), "TAILRACE_HTTP_PORT": "0"},
            input=stdin,
            capture_output=True,
            text=True,
            timeout=90,
        )
        assert ended.returncode == status, ended.stdout + ended.stderr
        return ended.stdout + ended.stderr

    return run


def test_check_knows_what_it_hides_and_reads(tailrace):
    found = tailrace("check", steps=[{"field_renamer": {"user": "who"}}, STEP], status=2)
    assert "add key: keep" in found
    assert "write who.name" in found


def test_explain_and_pushdown_know_what_it_writes(tailrace):
    page = tailrace("explain", steps=[STEP, {"filter": "id > 0"}, {"filter": "user.name > 2"}], **STATED)
    assert page.index("id > 0") < page.index("keep only the length") < page.index("user.name > 2")
    assert any(line.split()[:2] == ["user.name", "masked"] for line in page.splitlines())


def test_it_never_misses_in_silence(tailrace):
    shown = tailrace("preview", "--json", steps=[STEP], stdin='{"user.name":"abc"}', status=1, **STATED)
    assert "RULE_WOULD_MISS" in shown


def test_the_derived_schema_has_its_type(tailrace, tmp_path):
    (tmp_path / "in.avsc").write_text(json.dumps(record("Visit", user=record("User", name="string"))))
    source = {"topic": "in", "format": "avro", "schema": "in.avsc"}
    schemas = json.loads(tailrace("preview", "--schemas", source=source, steps=[STEP], **STATED))
    assert schemas["out-value"] == record("Visit", user=record("User", name="int"))


def test_purge_knows_that_the_output_no_longer_shows_the_field(tailrace, kafka):
    source, target = kafka.topic(), kafka.topic(cleanup_policy="compact")
    kafka.write(
        source, [{"key": name, "value": json.dumps({"user": {"name": name}})} for name in ("ab", "cd")]
    )
    job = {"source": {"topic": source}, "target": target, **STATED}
    tailrace("run", "--until-caught-up", "-b", kafka.address, steps=[STEP], **job)
    assert kafka.records(target) == [{"user": {"name": 2}}] * 2
    rule = {"delete_record": {"field": "user.name", "value": "cd"}}
    tailrace("purge", "--yes", "-b", kafka.address, steps=[rule, STEP], **job)
    assert [each.key() for each in kafka.read(target) if each.value() is None] == [b"cd"]


NEST = {"nest": {"who": ["name", "id"]}}
HASH = {"field_mapper": {"fields": ["who.name"], "into": "who.name", "hash": "md5"}}


def test_explain_and_the_derived_schema_follow_a_step_that_moves_fields(tailrace, tmp_path):
    job = {"step": "nest", "steps": [NEST, HASH], **STATED}
    rows = [" ".join(line.split()) for line in tailrace("explain", **job).splitlines()]
    assert "who.id renamed from id" in rows
    assert "name removed but goes into who.name" in rows
    (tmp_path / "in.avsc").write_text(json.dumps(record("Visit", page="string", name="int", id="long")))
    source = {"topic": "in", "format": "avro", "schema": "in.avsc"}
    page, who = json.loads(tailrace("preview", "--schemas", source=source, **job))["out-value"]["fields"]
    assert (page["name"], who["name"]) == ("page", "who")
    inner = {field["name"]: field["type"] for field in who["type"][1]["fields"]}
    assert inner == {"name": ["null", "string"], "id": ["null", "long"]}


def test_purge_follows_a_step_that_moves_fields(tailrace, kafka):
    source, target = kafka.topic(), kafka.topic(cleanup_policy="compact")
    # The input no longer has these records, so only the output can tell whose they are.
    published = {"a": {"who": {"id": 7001}}, "b": {"who": {"id": 7002}}}
    kafka.write(target, [{"key": key, "value": json.dumps(value)} for key, value in published.items()])
    steps = [{"delete_record": {"field": "id", "value": 7002}}, NEST]
    job = {"step": "nest", "source": {"topic": source}, "target": target, "steps": steps, **STATED}
    tailrace("purge", "--yes", "-b", kafka.address, **job)
    assert [message.key() for message in kafka.read(target) if message.value() is None] == [b"b"]
