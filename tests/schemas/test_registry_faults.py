"""A registry that is down or says no is no record's fault.

The stub follows Confluent's and Redpanda's documented APIs where Apicurio cannot show them.
"""

import json
import ssl
import uuid
from types import SimpleNamespace

import pytest
from pydantic import SecretStr

from tests.formats.avro.support import record
from tests.servers.certificates import issue
from tests.servers.stub_registry import stub_registry
from worker.records.errors import RecordError, ServiceRefused, ServiceUnavailable
from worker.schemas.registry import SchemaText
from worker.schemas.registry_client import SchemaRegistry

SCHEMA = {"schema": json.dumps(record("R", n="int"))}
GUID = uuid.UUID(int=7)
MESSAGE = b"\x00\x00\x00\x00\x01\x02"


def ordinary(method, path, headers):
    path = path.partition("?")[0]
    if path in ("/schemas/ids/1", f"/schemas/guids/{GUID}"):
        return 200, SCHEMA
    if method == "POST" and path.endswith("/versions"):
        return 200, {"id": 2}
    return 404, {"error_code": 40403, "message": "Not found"}


@pytest.fixture
def job(kafka, workers):
    """Runs one message through, and gives the worker, the values written, the letters and the offsets."""

    def run(url, *messages, status=0, subject=None, **settings):
        source, target, letters = kafka.topic(), kafka.topic(), kafka.topic()
        kafka.write(source, list(messages or [MESSAGE]))
        pipeline = workers.pipeline(
            {"topic": source, "format": "avro", **({"subject": subject} if subject else {})},
            target,
            dead_letter={"topic": letters},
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
        ("GET /schemas/ids/1", (404, "a proxy's page"), "check its URL"),
    ],
)
def test_a_refusal_stops_it_with_nothing_committed(job, refused, answer, told):
    with stub_registry(
        lambda *request: answer if " ".join(request[:2]).startswith(refused) else ordinary(*request)
    ) as url:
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


def client(url, **properties):
    given = {name: SecretStr(str(value)) for name, value in properties.items()}
    return SchemaRegistry(
        SimpleNamespace(schema_registry_url=url, schema_registry=given, register_schemas=True)
    )


def test_an_id_and_its_references_are_read_in_the_context_of_the_subject(job):
    reference = {"name": "Text", "subject": "text", "version": 1}
    in_context = {
        "/schemas/ids/1?subject=:.eu:in-value": {
            "schema": json.dumps(record("R", t="Text")),
            "references": [reference],
        },
        "/subjects/:.eu:text/versions/1": {
            "schema": json.dumps(record("Text", s="string")),
            "id": 9,
            "version": 1,
        },
    }

    def answer(method, path, headers):
        found = next((body for start, body in in_context.items() if path.startswith(start)), None)
        return (200, found) if found else ordinary(method, path, headers)

    with stub_registry(answer) as url:
        # Under the default context's schema 1, this body would have a byte left over.
        _, [message], letters, _ = job(url, MESSAGE + b"x", subject=":.eu:in-value")
    assert (message.value()[5:], letters) == (b"\x02x", [])


def test_an_id_of_another_subject_is_found_without_the_subject():
    unknown = (404, {"error_code": 40403})
    with stub_registry(lambda *request: unknown if "subject=" in request[1] else ordinary(*request)) as url:
        assert client(url).schema(1, "in-value").text == SCHEMA["schema"]


def rule(kind, mode, type, **rest):
    return {"name": "the-rule", "kind": kind, "mode": mode, "type": type, **rest}


ENCRYPTING = {"domainRules": [rule("TRANSFORM", "WRITEREAD", "ENCRYPT", tags=["PII"])]}


def test_a_schema_with_an_encryption_rule_stops_it_by_name(job):
    ruled = (200, SCHEMA | {"ruleSet": ENCRYPTING})
    with stub_registry(lambda *request: ruled if "/ids/" in request[1] else ordinary(*request)) as url:
        worker, *nothing = job(url, status=1)
    assert "'the-rule' of type ENCRYPT" in worker.stderr
    assert nothing == [[], [], {}]


@pytest.mark.parametrize(
    ("rules", "can_read", "can_write"),
    [
        (ENCRYPTING, False, False),
        ({"migrationRules": [rule("TRANSFORM", "UPGRADE", "JSONATA")]}, False, False),
        ({"encodingRules": [rule("TRANSFORM", "WRITEREAD", "ENCRYPT_PAYLOAD")]}, False, False),
        ({"domainRules": [rule("TRANSFORM", "READ", "CEL_FIELD")]}, False, True),
        ({"domainRules": [rule("TRANSFORM", "WRITE", "CEL_FIELD")]}, True, False),
        ({"domainRules": [rule("CONDITION", "WRITE", "CEL")]}, True, True),
        ({"domainRules": [rule("TRANSFORM", "WRITEREAD", "ENCRYPT", disabled=True)]}, True, True),
    ],
)
def test_rules_that_would_change_values_are_refused_on_either_side(rules, can_read, can_write):
    def allowed(call):
        try:
            return bool(call())
        except ServiceRefused as refusal:
            assert "the-rule" in str(refusal)
            return False

    ruled = (200, SCHEMA | {"id": 1, "version": 1, "ruleSet": rules})
    with stub_registry(lambda *request: ruled if request[0] == "GET" else ordinary(*request)) as url:
        assert allowed(lambda: client(url).schema(1, "in-value")) == can_read
        assert allowed(lambda: client(url).identify("out-value", SchemaText("AVRO", '"int"'))) == can_write


def like_redpanda(method, path, headers):
    """With ACLs on, an id that belongs to no readable subject is forbidden."""
    if "/versions/latest" in path:
        return 200, SCHEMA | {"id": 1, "version": 1}
    if path.startswith("/compatibility"):
        return 200, {"is_compatible": True}
    status, body = ordinary(method, path, headers)
    return (403, {"error_code": 403}) if status == 404 and "/ids/" in path else (status, body)


def test_403_for_an_unknown_id_fails_only_that_record(job):
    with stub_registry(like_redpanda) as url:
        _, written, letters, _ = job(url, b"\x00\x00\x00\x00\x07\x02", MESSAGE)
    assert (len(written), [each["error"] for each in letters]) == (1, ["UNKNOWN_SCHEMA"])


@pytest.mark.parametrize("forbidden", ["/", "/schemas/ids/"])
def test_403_after_a_permission_is_withdrawn_is_a_refusal(forbidden):
    closed = []
    with stub_registry(
        lambda *request: (403, {}) if closed and request[1].startswith(forbidden) else like_redpanda(*request)
    ) as url:
        registry = client(url)
        with pytest.raises(RecordError):
            registry.schema(7, "in-value")
        closed.append(True)
        with pytest.raises(ServiceRefused, match="grant the permission"):
            registry.schema(8, "in-value")


def oauth(url):
    return {
        "bearer_auth_credentials_source": "OAUTHBEARER",
        "bearer_auth_issuer_endpoint_url": f"{url}/token",
        "bearer_auth_client_id": "worker",
        "bearer_auth_client_secret": "CANARY",
        "bearer_auth_scope": "registry",
    }


def with_issuer(*token_answer):
    def answer(method, path, headers):
        if path == "/token":
            return token_answer
        return ordinary(method, path, headers) if headers["Authorization"] == "Bearer t" else (401, {})

    return stub_registry(answer)


def test_a_wrong_oauth_secret_stops_it(job):
    with with_issuer(401, {"error": "invalid_client", "error_description": "CANARY"}) as url:
        worker, *nothing = job(url, status=1, **{f"schema_registry__{k}": v for k, v in oauth(url).items()})
    assert "check the client id, the secret" in worker.stderr
    assert nothing == [[], [], {}]


def test_an_oauth_server_gives_a_token_or_is_waited_for():
    with with_issuer(200, {"access_token": "t", "token_type": "Bearer", "expires_in": 600}) as url:
        assert client(url, **oauth(url)).schema(1).text == SCHEMA["schema"]
    for status in (429, 503):
        with with_issuer(status, {"error": "slow_down"}) as url, pytest.raises(ServiceUnavailable):
            client(url, **oauth(url)).schema(1)


def test_a_private_ca_needs_no_key_usage_and_is_still_verified(tmp_path, monkeypatch):
    def as_in_python_3_13(*arguments, **options):
        context = create(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    create, other = ssl.create_default_context, tmp_path / "other"
    other.mkdir()
    issue(tmp_path, "registry", "worker", key_usage=False)
    issue(other)
    identity = {"ssl_certificate_location": tmp_path / "worker.pem"}
    with stub_registry(ordinary, tmp_path) as url:
        monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
        assert client(url, ssl_ca_location=tmp_path / "ca.pem", **identity).schema(1).text == SCHEMA["schema"]
        with pytest.raises(ServiceRefused, match="CERTIFICATE_VERIFY_FAILED"):
            client(url, ssl_ca_location=other / "ca.pem", **identity).schema(1)
