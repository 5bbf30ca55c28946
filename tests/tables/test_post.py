"""Lookups that post a value to an HTTP API."""

import json

import pytest
from aiohttp import web

from tests.offline import engine, mistakes
from tests.servers.api import api
from tests.tables.support import rows_of
from worker.authoring.cases import CaseTables, differences, load_cases
from worker.records.errors import ServiceUnavailable

LOOKUP = {"connection": "db", "path": "/score", "post": "named_struct('text', body)", "into": "row"}


@pytest.fixture
def model():
    """Answers with what it was sent, or with the status that the text names."""

    async def answer(request):
        server.requests.append((request.method, request.content_type, body := await request.text()))
        if request.method != "POST":
            return web.Response(status=405)
        sent = json.loads(body)
        status = sent.get("text") if isinstance(sent, dict) else None
        return web.Response(status=status) if isinstance(status, int) else {"got": sent}

    with api(answer) as server:
        server.requests = []
        yield server


def test_each_distinct_value_is_posted_as_json_and_null_is_not(model, connect):
    pipeline = engine({"steps": [{"lookup": LOOKUP | {"post": "body"}}]}, tables=connect(model.url + "?v=1"))
    bodies = ["", "a/../é", {"n": 1.50, "none": None}, [1, 2], "1", 1, 1, "x" * 20_000]
    records = [{"body": body} for body in (*bodies, None, {"text": 404}, {"text": 422})]
    assert rows_of(pipeline, records) == [*({"got": body} for body in bodies), None, None, "LOOKUP_ROW"]
    assert [request[:2] for request in model.requests] == [("POST", "application/json")] * 9
    assert set(model.paths) == {"/score?v=1"}
    with pytest.raises(ServiceUnavailable):
        rows_of(pipeline, [{"body": {"text": 503}}])


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"match": "k"}, "takes the place of 'match'"),
        ({"path": "/{key}"}, "remove {key}"),
        ({"path": None, "key": "{key}"}, "for a lookup with 'path'"),
        ({"post": None}, "'match' is missing"),
    ],
)
def test_post_takes_the_place_of_match(options, advice):
    lookup = {name: value for name, value in (LOOKUP | options).items() if value}
    [mistake] = mistakes({"steps": [{"lookup": lookup}]})
    assert advice in mistake


def test_a_test_file_gives_the_answer_to_each_body(tmp_path):
    (tmp_path / "p.test.yaml").write_text("""
tables: {db: [{key: {text: hi}, value: 0.5}]}
cases: [{name: scored, input: {value: {body: hi}}, outputs: [{topic: out, value: {body: hi, row: 0.5}}]}]
""")
    cases = load_cases(tmp_path / "p.test.yaml")
    pipeline = engine({"steps": [{"lookup": LOOKUP}]}, tables=CaseTables(cases))
    assert differences(pipeline, cases.cases[0]) == []


def test_a_check_posts_nothing_and_a_worker_posts_each_element(kafka, workers, model):
    source, target = kafka.topic(), kafka.topic()
    lookup = LOOKUP | {"post": "named_struct('text', _parent.body)", "into": "parts.row"}
    pipeline = workers.pipeline(source, target, steps=[{"lookup": lookup}])
    workers.settings["connections__db"] = model.url
    assert "nothing was posted" in workers.start("check", pipeline, "--connect").exits(0).stderr
    assert [method for method, *_ in model.requests] == ["OPTIONS"]
    kafka.write(source, ['{"parts":[{"body":"a"},{"body":"b"}]}'])
    workers.catch_up(pipeline)
    assert kafka.records(target) == [{"parts": [{"body": t, "row": {"got": {"text": t}}} for t in "ab"]}]
