"""`values_from` in the commands that need no broker."""

import json
from contextlib import closing

import pytest

from tests.servers.workers import Workers


@pytest.fixture
def offline(tmp_path):
    with closing(Workers(None, tmp_path)) as workers:
        yield workers


def erasing(offline, above=(), **values_from):
    steps = [*above, {"delete_record": {"field": "id", "values_from": values_from}}]
    return offline.pipeline("raw", "clean", steps=steps, key="keep", headers="keep")


def test_cases_take_the_values_from_their_own_file(offline):
    pipeline = erasing(offline, topic="erasures")
    cases = [
        {"name": "erased", "input": {"value": {"id": "7"}}, "outputs": []},
        {"name": "kept", "input": {"value": {"id": 8}}, "outputs": [{"topic": "clean", "value": {"id": 8}}]},
    ]
    file = pipeline.with_suffix(".test.yaml")
    file.write_text(json.dumps({"tables": {"erasures": [{"key": 7}]}, "cases": cases}))
    offline.start("test", pipeline).exits(0)
    file.write_text(json.dumps({"cases": cases}))
    assert "tables: {erasures:" in offline.start("test", pipeline).exits(2).stderr


def test_a_preview_never_takes_a_topic_for_an_empty_list(offline):
    (records := offline.folder / "records.jsonl").write_text('{"id":7}\n')
    assert "needs a broker" in offline.start("preview", erasing(offline, topic="t"), records).exits(2).stderr


def test_a_list_of_no_bytes_is_a_finding_and_one_with_two_columns_is_read(offline):
    (records := offline.folder / "records.jsonl").write_text('{"id":7}\n{"id":8}\n')
    (ids := offline.folder / "ids.csv").touch()
    command = ("preview", erasing(offline, file="ids.csv"), records, "--strict", "--json")
    assert "ids.csv has no bytes" in offline.start(*command).exits(1).stderr
    ids.write_text("ticket,id\n8,7\n")
    [line] = [line for line in offline.start(*command).exits(0).stdout.splitlines() if '"value"' in line]
    assert json.loads(line)["value"] == {"id": 8}


def test_explain_names_the_list_and_a_change_of_it(offline):
    old, new = erasing(offline, topic="erasures"), erasing(offline, topic="others")
    assert "delete if id is a key of topic erasures" in offline.start("explain", old).exits(0).stdout
    offline.start("explain", old, "--diff", old).exits(0)
    assert "old list of id" in offline.start("explain", new, "--diff", old).exits(1).stdout


def test_check_refuses_a_missing_file_and_a_field_that_is_hashed_already(offline):
    hashing = {"field_mapper": {"fields": ["id"], "into": "id", "hash": "keyed"}}
    refusal = offline.start("check", erasing(offline, file="ids.txt"), erasing(offline, [hashing], topic="t"))
    assert "cannot be read" in refusal.exits(2).stderr
    assert "has hashed it" in refusal.stderr
