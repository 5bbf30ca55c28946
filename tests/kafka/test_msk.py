"""IAM authentication, with AWS's signer and made-up credentials, on a real broker and on stand-ins.

MSK itself is not tried.
"""

import os
import re
import socketserver
import struct
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from urllib.parse import parse_qs

import pytest

from tests.servers.client import Kafka, unique
from tests.servers.java import classpath, free_port
from tests.servers.kafka import ARTIFACTS, local_kafka
from worker.kafka.msk import iam_properties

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
def test_a_worker_outlasts_its_tokens_and_creates_what_serverless_allows(workers, tmp_path, monkeypatch):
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
        "create.topic.policy.class.name": "FixedSettingsPolicy",
        f"{prefix}.connections.max.reauth.ms": 60_000,  # With it, the broker ends a session with its token.
    }
    plugins = Path(__file__).parent.glob("*.java")
    subprocess.run(
        ["javac", "-proc:none", "-cp", classpath(*ARTIFACTS), "-d", tmp_path, *plugins], check=True
    )
    # The signer's tokens last fifteen minutes. A plugin is the way to run a line in the worker.
    (tmp_path / "short_tokens.py").write_text(
        "from aws_msk_iam_sasl_signer import MSKAuthTokenProvider as signer\n"
        f"signer.DEFAULT_TOKEN_EXPIRY_SECONDS = {TOKEN_SECONDS}\n"
    )
    made_up = {"AWS_ACCESS_KEY_ID": "MADEUP", "AWS_SECRET_ACCESS_KEY": "CANARY", "AWS_REGION": "eu-north-1"}
    for name, value in made_up.items():
        monkeypatch.setenv(name, value)

    with local_kafka(port=plain, properties=properties, classes=tmp_path) as node:
        kafka = Kafka(node.address)
        source, target = kafka.topic(cleanup_policy="compact"), unique("new")
        settings = IAM | {
            "bootstrap_servers": f"127.0.0.1:{signed}",
            "plugins": "short_tokens",
            "log_level": "debug",
        }
        worker = workers.start("run", workers.pipeline(source, target), "--create-topics", **settings).ready()
        assert worker.logs("created a topic")[0]["config"]["cleanup.policy"] == "compact"
        assert "max.compaction.lag.ms cannot be set" in worker.logs("refused a new topic")[0]["reason"]
        for count in (1, 2, 3):
            kafka.write(source, [{"key": str(count), "value": "{}"}])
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


@contextmanager
def serving(handler):
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


def broker_that_says(refusal):
    """Stands in for a broker that answers every token with SASL_AUTHENTICATION_FAILED."""

    def text(value):
        return struct.pack(">h", len(value)) + value.encode()

    handshake, versions, authenticate = 17, 18, 36
    offered = [(3, 0, 4), (handshake, 0, 1), (versions, 0, 3), (authenticate, 0, 0)]
    listed = b"".join(struct.pack(">hhhb", *api, 0) for api in offered)
    answers = {
        versions: struct.pack(">hb", 0, len(offered) + 1) + listed + bytes(5),
        handshake: struct.pack(">hi", 0, 1) + text("OAUTHBEARER"),
        authenticate: struct.pack(">h", 58) + text(f"[7d0ab893]: {refusal}") + bytes(4),
    }

    class Broker(socketserver.StreamRequestHandler):
        def handle(self):
            with suppress(OSError):
                while size := self.rfile.read(4):
                    request = self.rfile.read(int.from_bytes(size))
                    answer = request[4:8] + answers[int.from_bytes(request[:2])]
                    self.wfile.write(len(answer).to_bytes(4) + answer)

    return serving(Broker)


def test_access_denied_stops_it_and_too_many_connects_does_not(workers, monkeypatch):
    made_up = {"AWS_ACCESS_KEY_ID": "MADEUP", "AWS_SECRET_ACCESS_KEY": "CANARY", "AWS_REGION": "eu-north-1"}
    for name, value in made_up.items():
        monkeypatch.setenv(name, value)
    pipeline = workers.pipeline("in", "out")
    with broker_that_says("Access denied") as denying, broker_that_says("Too many connects") as busy:
        waiting = workers.start("run", pipeline, bootstrap_servers=busy, **IAM)
        denied = workers.start("run", pipeline, bootstrap_servers=denying, **IAM).exits(1)
        assert "Access denied" in denied.logs("cannot sign in")[0]["event"]
        assert "Too many connects" in waiting.until(lambda: waiting.logs("waiting"))[0]["reason"]


@pytest.mark.parametrize("source", ["environment", "profile"])
def test_a_role_keeps_its_session_name_when_its_credentials_are_renewed(source, monkeypatch, tmp_path):
    names = []

    class TokenService(BaseHTTPRequestHandler):
        def do_POST(self):
            form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
            [action], soon = form["Action"], datetime.now(UTC) + timedelta(seconds=30)
            names.extend(form["RoleSessionName"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                f"<{action}Response><{action}Result><Credentials><AccessKeyId>MADEUP</AccessKeyId>"
                "<SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>"
                f"<Expiration>{soon.isoformat()}</Expiration></Credentials></{action}Result></{action}Response>".encode()
            )

    role, file = "arn:aws:iam::111122223333:role/worker", tmp_path / "file"
    if source == "environment":
        file.write_text("made-up-token")
        settings = {"AWS_ROLE_ARN": role, "AWS_WEB_IDENTITY_TOKEN_FILE": str(file)}
    else:
        keys = "aws_access_key_id=MADEUP\naws_secret_access_key=s"
        file.write_text(f"[default]\nrole_arn={role}\nsource_profile=own\n[profile own]\n{keys}\n")
        settings = {"AWS_CONFIG_FILE": str(file)}
    with serving(TokenService) as address:
        settings |= {"AWS_ENDPOINT_URL": f"http://{address}", "AWS_REGION": "eu-north-1", "no_proxy": "*"}
        for name, value in settings.items():
            monkeypatch.setenv(name, value)
        new_token = iam_properties({"bootstrap.servers": address, "sasl.mechanism": "AWS_MSK_IAM"})[
            "oauth_cb"
        ]
        time.sleep(1.1)  # AWS's library names a session after the second in which it begins.
        earlier = len(names)
        new_token("")
    assert 0 < earlier < len(names)
    assert len(set(names)) == 1
