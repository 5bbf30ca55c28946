"""TLS, SCRAM and the least ACLs, on a broker that enforces them."""

import json

import pytest
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
)

from tests.jobs.support import expire, open_transaction
from tests.servers.certificates import issue
from tests.servers.client import Kafka, eventually
from tests.servers.java import free_port
from tests.servers.kafka import local_kafka

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """A client that may do anything, and the worker's settings for each way of signing in."""
    folder = tmp_path_factory.mktemp("tls")
    issue(folder, "broker", "worker")
    plain, controller, scram, mutual = (free_port() for _ in range(4))
    properties = {
        "controller.quorum.voters": f"1@127.0.0.1:{controller}",
        "listeners": ",".join(
            f"{name}://127.0.0.1:{port}"
            for name, port in {
                "PLAINTEXT": plain,
                "CONTROLLER": controller,
                "SASL_SSL": scram,
                "SSL": mutual,
            }.items()
        ),
        "listener.security.protocol.map": (
            "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL"
        ),
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": folder / "broker.pem",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": folder / "ca.pem",
        "listener.name.ssl.ssl.client.auth": "required",
        "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
            "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        ),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    user = ["--add-scram", "SCRAM-SHA-512=[name=worker,password=CANARY]"]
    trust = {"kafka__ssl_ca_location": folder / "ca.pem"}
    ways = {
        "scram": trust
        | {
            "bootstrap_servers": f"127.0.0.1:{scram}",
            "kafka__security_protocol": "SASL_SSL",
            "kafka__sasl_mechanism": "SCRAM-SHA-512",
            "kafka__sasl_username": "worker",
            "kafka__sasl_password": "CANARY",
        },
        "mutual": trust
        | {
            "bootstrap_servers": f"127.0.0.1:{mutual}",
            "kafka__security_protocol": "SSL",
            "kafka__ssl_certificate_location": folder / "worker.pem",
            "kafka__ssl_key_location": folder / "worker.pem",
        },
    }
    with local_kafka(port=plain, properties=properties, format_options=user) as broker:
        yield Kafka(broker.address), ways


def prepare(kafka, workers, without=None):
    """A pipeline with one record to read, and the ACLs that docs/connecting.md lists."""
    source, target = kafka.topic(), kafka.topic()
    kafka.write(source, [b'{"n":1}'])
    selective = {"topic": target, "when": "n > 0", "compacted": True, "unmatched": "erase"}
    pipeline = workers.pipeline(source, selective if without == "output's keys" else target)
    literal, prefixed = ResourcePatternType.LITERAL, ResourcePatternType.PREFIXED
    grants = {
        "read": (ResourceType.TOPIC, source, literal, AclOperation.READ),
        "write": (ResourceType.TOPIC, target, literal, AclOperation.WRITE),
        "configs": (ResourceType.TOPIC, target, literal, AclOperation.DESCRIBE_CONFIGS),
        "group": (ResourceType.GROUP, pipeline.stem, literal, AclOperation.READ),
        "transactions": (ResourceType.TRANSACTIONAL_ID, f"{pipeline.stem}:", prefixed, AclOperation.WRITE),
    }
    bindings = [
        AclBinding(*resource, "User:worker", "*", operation, AclPermissionType.ALLOW)
        for name, (*resource, operation) in grants.items()
        if name != without
    ]
    for created in kafka.admin.create_acls(bindings).values():
        created.result()
    eventually(lambda: kafka.topic())  # The broker knows the ACLs once it knows a later change.
    return pipeline, target


@pytest.mark.parametrize("way", ["scram", "mutual"])
def test_it_runs_with_the_least_permissions(secured, workers, way):
    kafka, ways = secured
    pipeline, target = prepare(kafka, workers)
    assert "CANARY" not in workers.catch_up(pipeline, log_level="debug", **ways[way]).stderr
    assert kafka.records(target) == [{"n": 1}]


def test_lost_offsets_are_noticed_without_reading_the_output(secured, workers):
    kafka, ways = secured
    pipeline, target = prepare(kafka, workers)
    workers.catch_up(pipeline, **ways["scram"])
    expire(kafka, pipeline.stem)
    assert "tailrace offsets" in last_line(workers.start("run", pipeline, **ways["scram"]))
    workers.start("offsets", pipeline, "--to", "latest", "--yes", **ways["scram"]).exits(0)
    workers.catch_up(pipeline, **ways["scram"])
    assert kafka.records(target) == [{"n": 1}]


def test_a_crash_in_the_first_batch_is_not_taken_for_lost_offsets(secured, workers):
    kafka, ways = secured
    pipeline, target = prepare(kafka, workers)
    sound = json.loads(pipeline.read_text())
    failing = [{"field_adder": {"field": "r", "expression": "1 / (n - 1)"}}]
    pipeline.write_text(json.dumps(sound | {"steps": failing}))
    workers.catch_up(pipeline, status=1, **ways["scram"])
    # To a worker that may not read the output, this looks like a result.
    open_transaction(kafka, target).abort_transaction()
    pipeline.write_text(json.dumps(sound))
    workers.catch_up(pipeline, **ways["scram"])
    assert kafka.records(target) == [{"n": 1}]


def last_line(worker):
    [line] = [each["event"] for each in worker.exits(1, seconds=30).logs() if each["level"] == "error"]
    assert "CANARY" not in worker.stderr
    return line


@pytest.mark.parametrize(
    ("way", "change"),
    [
        ("scram", {"kafka__sasl_password": "CANARY-wrong"}),
        ("scram", {"kafka__ssl_ca_location": None}),
        ("mutual", {"kafka__ssl_certificate_location": None, "kafka__ssl_key_location": None}),
    ],
    ids=["password", "authority", "certificate"],
)
def test_wrong_credentials_give_one_line(secured, workers, way, change):
    kafka, ways = secured
    assert "cannot sign in" in last_line(
        workers.start("run", prepare(kafka, workers)[0], **ways[way] | change)
    )


@pytest.mark.parametrize(
    ("without", "cure"),
    [
        ("read", "grant Read"),
        ("write", "Write on it"),
        ("configs", "grant DescribeConfigs"),
        ("output's keys", "grant Read on it"),
        ("group", "grant Read on the consumer group"),
        ("transactions", "grant Write on the transactional ids"),
    ],
)
def test_a_denied_permission_gives_one_line_with_its_cure(secured, workers, without, cure):
    kafka, ways = secured
    pipeline, _ = prepare(kafka, workers, without)
    assert cure in last_line(workers.start("run", pipeline, **ways["scram"]))
    assert cure in workers.start("check", pipeline, "--connect", **ways["scram"]).exits(1, seconds=30).stderr
