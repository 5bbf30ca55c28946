"""IAM authentication, with AWS's signer and made-up credentials, on a real broker. MSK itself is not tried."""

import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from tests.servers.client import Kafka
from tests.servers.java import classpath, free_port
from tests.servers.kafka import ARTIFACTS, local_kafka

TOKEN_SECONDS = 8
IAM = {"kafka__sasl_mechanism": "AWS_MSK_IAM", "kafka__security_protocol": "SASL_PLAINTEXT"}


@pytest.fixture(autouse=True)
def no_real_account(monkeypatch):
    """The signer must find no credentials but a test's own, and ask no service for any."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, os.devnull)


@pytest.mark.slow
def test_a_worker_outlasts_its_tokens(workers, tmp_path, monkeypatch):
    plain, controller, signed = (free_port() for _ in range(3))
    prefix = "listener.name.sasl_plaintext.oauthbearer"
    listeners = {"PLAINTEXT": plain, "CONTROLLER": controller, "SASL_PLAINTEXT": signed}
    properties = {
        "controller.quorum.voters": f"1@127.0.0.1:{controller}",
        "listeners": ",".join(f"{name}://127.0.0.1:{port}" for name, port in listeners.items()),
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT",
        "sasl.enabled.mechanisms": "OAUTHBEARER",
        f"{prefix}.sasl.jaas.config": 'org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";',
        f"{prefix}.sasl.server.callback.handler.class": "SignedUrlValidator",
        f"{prefix}.connections.max.reauth.ms": 60_000,  # With it, the broker ends a session with its token.
    }
    validator = Path(__file__).with_name("SignedUrlValidator.java")
    subprocess.run(
        ["javac", "-proc:none", "-cp", classpath(*ARTIFACTS), "-d", tmp_path, validator], check=True
    )
    # The signer's tokens last fifteen minutes. A plugin is the way to run a line in the worker.
    (tmp_path / "short_tokens.py").write_text(
        "from aws_msk_iam_sasl_signer import MSKAuthTokenProvider as signer\n"
        f"signer.DEFAULT_TOKEN_EXPIRY_SECONDS = {TOKEN_SECONDS}\n"
    )
    made_up = {"AWS_ACCESS_KEY_ID": "MADEUP", "AWS_SECRET_ACCESS_KEY": "CANARY", "AWS_REGION": "eu-north-1"}
    for name, value in (made_up | {"PYTHONPATH": str(tmp_path)}).items():
        monkeypatch.setenv(name, value)

    with local_kafka(port=plain, properties=properties, classes=tmp_path) as node:
        kafka = Kafka(node.address)
        source, target = kafka.topic(), kafka.topic()
        settings = IAM | {
            "bootstrap_servers": f"127.0.0.1:{signed}",
            "plugins": "short_tokens",
            "log_level": "debug",
        }
        worker = workers.start("run", workers.pipeline(source, target), **settings).ready()
        for count in (1, 2, 3):
            kafka.write(source, ["{}"])
            worker.until(lambda count=count: len(kafka.values(target)) == count)
            time.sleep(TOKEN_SECONDS * (count < 3))
        worker.stop()
        tokens = set(
            re.findall(r"SIGNED (\w+) MADEUP%2F\d+%2Feu-north-1%2Fkafka-cluster", node.log.read_text())
        )
    assert len(tokens) >= 3
    assert "CANARY" not in worker.stderr


def test_a_missing_region_or_missing_credentials_are_named(workers, monkeypatch):
    pipeline = workers.pipeline("in", "out")
    assert "set AWS_REGION" in workers.start("run", pipeline, **IAM).exits(2).stderr
    monkeypatch.setenv("AWS_REGION", "eu-north-1")
    assert "no AWS credentials" in workers.start("run", pipeline, **IAM).exits(1).stderr
