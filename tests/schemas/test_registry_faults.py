"""A registry that is down or says no is no record's fault."""

import json
import uuid

import pytest

from tests.formats.avro.support import record
from tests.servers.certificates import issue
from tests.servers.stub_registry import stub_registry

SCHEMA = {"schema": json.dumps(record("R", n="int"))}
GUID = uuid.UUID(int=7)
MESSAGE = b"\x00\x00\x00\x00\x01\x02"


def ordinary(method, path, headers):
    if path in ("/schemas/ids/1", f"/schemas/guids/{GUID}"):
        return 200, SCHEMA
    if method == "POST" and path.endswith("/versions"):
        return 200, {"id": 2}
    return 404, {"error_code": 40403, "message": "Not found"}


@pytest.fixture
def job(kafka, workers):
    """Runs one message through, and gives the worker, the values written, the letters and the offsets."""

    def run(url, message=MESSAGE, status=0, **settings):
        source, target, letters = kafka.topic(), kafka.topic(), kafka.topic()
        kafka.write(source, [message])
        pipeline = workers.pipeline(
            {"topic": source, "format": "avro"}, target, dead_letter={"topic": letters}
        )
        worker = workers.catch_up(
            pipeline, status=status, schema_registry_url=url, log_level="debug", **settings
        )
        assert "CANARY" not in worker.stderr
        return worker, kafka.read(target), kafka.records(letters), kafka.committed(pipeline.stem, source)

    return run


def test_through_an_outage_the_record_waits_and_is_delivered(job):
    outages = [(503, {})] * 3
    with stub_registry(
        lambda *request: outages.pop() if outages and "ids" in request[1] else ordinary(*request)
    ) as url:
        _, [message], letters, _ = job(url)
    assert (message.value(), letters, outages) == (b"\x00\x00\x00\x00\x02\x02", [], [])


@pytest.mark.parametrize(
    ("refused", "answer", "told"),
    [
        ("POST", (403, {"error_code": 40301, "message": "No"}), "grant the permission"),
        ("/schemas/ids/1", (404, "a proxy's page"), "check its URL"),
    ],
)
def test_a_refusal_stops_it_with_nothing_committed(job, refused, answer, told):
    with stub_registry(lambda *request: answer if refused in request[:2] else ordinary(*request)) as url:
        worker, *nothing = job(url, status=1)
    assert told in worker.stderr
    assert nothing == [[], [], {}]


def test_a_guid_in_a_header_names_the_schema_and_is_not_forwarded(job):
    with stub_registry(ordinary) as url:
        _, [message], _, _ = job(
            url, {"value": b"\x02", "headers": [("__value_schema_id", b"\x01" + GUID.bytes)]}
        )
    assert (message.value(), message.headers()) == (b"\x00\x00\x00\x00\x02\x02", None)


@pytest.mark.parametrize(
    ("setting", "secret", "header"),
    [
        ("basic_auth_user_info", "me:CANARY", "Basic bWU6Q0FOQVJZ"),
        ("bearer_auth_token", "CANARY", "Bearer CANARY"),
    ],
)
def test_it_signs_in(job, setting, secret, header):
    def guarded(method, path, headers):
        return ordinary(method, path, headers) if headers["Authorization"] == header else (401, {})

    with stub_registry(guarded) as url:
        assert len(job(url, **{f"schema_registry__{setting}": secret})[1]) == 1
        assert (
            "check the credentials"
            in job(url, status=1, **{f"schema_registry__{setting}": f"{secret}!"})[0].stderr
        )


def test_it_uses_mutual_tls(job, tmp_path):
    issue(tmp_path, "registry", "worker")
    files = {"ca": "ca.pem", "certificate": "worker.pem", "key": "worker.pem"}
    with stub_registry(ordinary, tmp_path) as url:
        assert (
            len(
                job(url, **{f"schema_registry__ssl_{name}_location": file for name, file in files.items()})[1]
            )
            == 1
        )
        assert "check the certificates" in job(url, status=1)[0].stderr
