"""Key services and rewrapping, on a real broker and a real Vault. moto stands in for AWS KMS."""

import json
import os
import signal
import subprocess
from base64 import urlsafe_b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest
from cryptography.hazmat.primitives.asymmetric import padding, rsa
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tests.encryption.test_layouts import NAME, STORED, WRAPPED
from tests.jobs.test_encryption import WRAPPING, Shop, by_number, customer, erased
from tests.offline import SECRET
from tests.servers import key_services
from tests.servers.client import EAGER_COMPACTION, eventually
from worker.config.settings import Settings
from worker.config.wrapping import wrappings_for
from worker.delivery.runtime import Runtime
from worker.encryption.key_messages import Wrapping, marker_for
from worker.encryption.vault import KubernetesLogin, Vault
from worker.jobs.keys.rewrap import StoredKeys
from worker.records.errors import ServiceRefused

pytestmark = pytest.mark.xdist_group("key services")

NEW = "the-second-wrapping-secret"


@pytest.fixture(scope="module")
def vault_server():
    with key_services.vault() as server:
        yield server


@pytest.fixture(scope="module")
def kms_server():
    with key_services.kms() as server:
        yield server


def reachable(server, monkeypatch):
    for name, value in server.variables.items():
        monkeypatch.setenv(name, value)
    return server


@pytest.fixture
def vault(vault_server, monkeypatch):
    return reachable(vault_server, monkeypatch)


@pytest.fixture
def kms(kms_server, monkeypatch):
    return reachable(kms_server, monkeypatch)


@pytest.fixture
def shop(kafka, workers):
    return Shop(kafka, workers)


def use(shop, current, previous=None):
    """Gives the shop's next commands these wrappings, each a secret or a key's URL."""
    for stem, given in (("wrapping", current), ("previous_wrapping", previous)):
        is_key = "://" in (given or "")
        shop.workers.settings |= {
            f"{stem}_key": given if is_key else None,
            f"{stem}_secret": None if is_key else given,
        }


def keys(shop, *flags, status=0):
    return json.loads(shop.workers.start("keys", shop.encrypting(), "--json", *flags).exits(status).stdout)


def latest(shop):
    return {message.key().decode(): message.value() for message in shop.kafka.read(shop.keys)}


@pytest.mark.slow
def test_keys_move_from_a_secret_through_both_services_and_purges_hold(shop, vault, kms):
    records = [customer(id, number) for number, id in enumerate([6, 7, 8])]
    shop.publish(records)
    shop.purge("--yes")
    previous = WRAPPING
    for current in (NEW, vault.new_key(derived=True), kms.new_key()):
        use(shop, current, previous)
        assert keys(shop, "--rewrap")["to_rewrap"] == 2
        report = keys(shop, "--rewrap", "--yes")
        assert (report["live"], report["destroyed"], report["rewrapped"], report["to_rewrap"]) == (2, 1, 2, 0)
        previous = current
    use(shop, current)
    shop.publish([customer(8, 3)])
    assert keys(shop)["live"] == 2  # The subject is found under its first pseudonym.
    shop.purge("--yes", rule={"field": "id", "value": 6})
    assert [record["name"] for record in shop.decrypted()] == [None, None, "name of 8", "name of 8"]
    use(shop, None)
    assert "1 live, 2 destroyed" in shop.workers.start("keys", shop.encrypting()).exits(0).stdout


@pytest.mark.slow
def test_a_released_key_moves_to_vault_leaves_the_log_and_opens_in_java(shop, vault):
    shop.kafka.create(shop.keys, file_delete_delay_ms=0, **EAGER_COMPACTION)
    shop.kafka.write(shop.keys, [{"key": NAME, "value": WRAPPED}])
    use(shop, url := vault.new_key(derived=True), SECRET.decode())
    assert keys(shop, "--wait", status=1)["old_wrapping_in_log"] == 1
    assert keys(shop, "--rewrap", "--yes", "--wait")["old_wrapping_in_log"] == 0
    assert WRAPPED not in [message.value() for message in shop.kafka.read(shop.keys, "read_uncommitted")]

    # A rewrap also follows the key to its next version.
    name = url.rpartition("/")[2]
    vault.client.secrets.transit.rotate_key(name)
    use(shop, url)
    keys(shop, "--rewrap", "--yes")
    vault.client.secrets.transit.update_key_configuration(name, min_decryption_version=2)

    stored = latest(shop)
    properties = [
        f"-D{'secret' if name.startswith('secret/') else 'inherited'}={name}={value.hex()}"
        for name, value in stored.items()
        if name != NAME
    ]
    program = Path(__file__).parent.parent / "encryption" / "Decrypt.java"
    printed = subprocess.check_output(
        ["java", *properties, program, vault.url, "42", NAME, stored[NAME].hex(), *STORED]
    )
    assert printed.decode().splitlines() == ["sZoë", 'j{"a":[1,null]}', 't["date",19000]']


@pytest.mark.parametrize("is_committed", [True, False])
def test_a_key_that_is_destroyed_after_the_rewrap_has_read_it_stays_destroyed(shop, is_committed):
    """The marker comes just ahead of the rewrapped key. Its transaction may still be open at the check."""
    shop.kafka.create(shop.keys, partitions=2, cleanup_policy="compact")
    messages = [
        Wrapping(WRAPPING.encode()).wrap(bytes([n] * 16), bytes([n] * 12), bytes(32)) for n in range(9)
    ]
    shop.kafka.write(shop.keys, [{"key": name, "value": value, "partition": 1} for name, value in messages])
    settings = Settings(
        bootstrap_servers=shop.kafka.address, wrapping_secret=NEW, previous_wrapping_secret=WRAPPING
    )
    runtime = Runtime(settings)
    purge = shop.kafka.producer(transactional_id=shop.name)
    purge.init_transactions()
    victims = [messages[4]]

    class Overtaken(StoredKeys):
        def _write(self, sink, message_keys):
            if not victims:
                return super()._write(sink, message_keys)
            name, value = victims.pop()
            purge.begin_transaction()
            purge.produce(shop.keys, marker_for(value), name, partition=1)
            (purge.commit_transaction if is_committed else purge.flush)()
            is_written = super()._write(sink, message_keys)
            if not is_committed:
                purge.commit_transaction()
            return is_written

    Overtaken(
        runtime, runtime.output_cluster, shop.name, shop.keys, wrappings_for(settings, shop.keys)
    ).rewrap()
    assert latest(shop)[messages[4][0].decode()] == marker_for(messages[4][1])
    use(shop, NEW)
    report = keys(shop)
    assert (report["live"], report["destroyed"], report["to_rewrap"]) == (8, 1, 0)


@pytest.mark.slow
def test_a_rewrap_is_killed_twice_beside_workers_and_a_purge(kafka, workers, vault):
    shop = Shop(kafka, workers, partitions=4)
    records = [customer(n, n) for n in range(500)]
    shop.publish(records)
    old = Wrapping(WRAPPING.encode())
    idle = (old.wrap(os.urandom(16), os.urandom(12), os.urandom(32)) for _ in range(45_000))
    kafka.write(shop.keys, [{"key": name, "value": value} for name, value in idle])

    use(shop, url := vault.new_key(), WRAPPING)
    pipeline = shop.encrypting({"delete_record": {"field": "id", "value": 7}})
    decrypting, target = shop.decrypting()
    running = [workers.start("run", file) for file in (pipeline, pipeline, decrypting)]
    for worker in running:
        worker.ready()

    def write_more():
        records.extend(more := [customer(n - 250, n) for n in range(len(records), len(records) + 500)])
        shop.write(more)

    purge = None
    for _ in range(2):
        write_more()
        end = kafka.ends(shop.keys)[0]
        rewrap = workers.start("keys", pipeline, "--rewrap", "--yes")
        purge = purge or workers.start("purge", pipeline, "--yes")
        eventually(
            lambda end=end, rewrap=rewrap: (
                kafka.ends(shop.keys)[0] > end + 2_000 or rewrap.process.poll() == 0
            )
        )
        rewrap.kill()
    write_more()
    workers.start("keys", pipeline, "--rewrap", "--yes").exits(0)
    assert "1 destroyed, and read back" in purge.exits(1).stdout  # The records still show their ids.
    running[2].until(lambda: shop.count(target) == len(records))
    for worker in running:
        assert key_services.TOKEN not in worker.stop().stderr

    use(shop, url)
    assert by_number(shop.decrypted()) == [*map(erased, records)]


@pytest.mark.slow
def test_a_service_that_is_down_holds_up_a_start_and_nothing_else(shop, vault):
    use(shop, vault.new_key())
    first = shop.workers.start("run", shop.encrypting(), "--create-topics").ready()
    decrypting, target = shop.decrypting()
    vault.process.send_signal(signal.SIGSTOP)
    try:
        second = shop.workers.start("run", decrypting)
        shop.write([customer(7)])
        first.until(lambda: shop.count(shop.sealed))
        second.until(lambda: "is not available" in second.stderr)
        assert second.get("/readyz")[0] == 503
    finally:
        vault.process.send_signal(signal.SIGCONT)
    second.until(lambda: shop.count(target))
    assert shop.kafka.records(target) == [customer(7)]


@pytest.mark.slow
def test_a_wrong_disabled_or_forbidden_key_exits_with_one_line(shop, vault, kms, monkeypatch):
    def refusal(url):
        use(shop, url)
        worker = shop.workers.catch_up(shop.encrypting(), "--create-topics", status=1, log_level="error")
        [line] = worker.stderr.splitlines()
        assert key_services.TOKEN not in line
        return line

    assert "no such key" in refusal("hcvault://transit/mistyped")
    assert vault.client.read("transit/keys/mistyped") is None
    assert "no transit engine" in refusal("hcvault://elsewhere/key")
    use(shop, url := kms.new_key())
    shop.publish([customer(7)])
    assert f"give the key {url}" in refusal(kms.new_key())
    monkeypatch.setenv("VAULT_TOKEN", f"{key_services.TOKEN}-expired")
    assert "permission denied" in refusal(vault.new_key())
    kms.client.disable_key(KeyId=url.partition("://")[2])
    assert "disabled" in refusal(url)


@contextmanager
def token_reviews(subject):
    """Stands in for Kubernetes' API server, which Vault asks whose a token is."""

    class Reviewer(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            status = {
                "authenticated": True,
                "user": {"username": subject, "uid": "1"},
                "audiences": ["vault"],
            }
            self.wfile.write(json.dumps({"status": status}).encode())

    with HTTPServer(("127.0.0.1", 0), Reviewer) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_a_pod_signs_in_with_its_service_account_and_needs_only_two_paths(vault, tmp_path, monkeypatch):
    url, client, subject = vault.new_key(), vault.client, "system:serviceaccount:shop:tailrace"
    name = url.rpartition("/")[2]
    paths = {f"transit/{action}/{name}": {"capabilities": ["update"]} for action in ("encrypt", "decrypt")}
    client.sys.create_or_update_policy("tailrace", {"path": paths})
    client.sys.enable_auth_method("kubernetes")
    role = {"bound_service_account_names": "tailrace", "bound_service_account_namespaces": "shop"}
    client.write_data(
        "auth/kubernetes/role/shop", data=role | {"token_policies": "tailrace", "audience": "vault"}
    )
    account = {"namespace": "shop", "serviceaccount": {"name": "tailrace", "uid": "1"}}
    signer = rsa.generate_private_key(65537, 2048)
    (token := tmp_path / "token").write_text(
        signed({"sub": subject, "aud": ["vault"], "nbf": 1, "exp": 2**32, "kubernetes.io": account}, signer)
    )
    monkeypatch.delenv("VAULT_TOKEN")
    with token_reviews(subject) as address:
        public = signer.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()
        config = {"kubernetes_host": address, "pem_keys": [public], "disable_local_ca_jwt": True}
        client.write_data("auth/kubernetes/config", data=config)
        service = Vault(url, KubernetesLogin("shop", "kubernetes", token))
        assert service.decrypt(service.encrypt(b"secret")) == b"secret"
        with pytest.raises(ServiceRefused, match="check the role other"):
            Vault(url, KubernetesLogin("other", "kubernetes", token)).check()


def signed(claims, signer):
    def encoded(data):
        return urlsafe_b64encode(data).rstrip(b"=")

    text = b".".join(encoded(json.dumps(part).encode()) for part in ({"alg": "RS256"}, claims))
    return (text + b"." + encoded(signer.sign(text, padding.PKCS1v15(), SHA256()))).decode()
