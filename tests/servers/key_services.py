"""A real Vault, and moto in place of AWS KMS. Each gives the variables with which a client reaches it."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import boto3
import hvac

from tests.servers.client import eventually, unique
from tests.servers.java import CACHE, Server, free_port
from tests.servers.kafka import unavailable

TOKEN = "CANARY-token"
REGION = "eu-west-1"
VAULT_PREFIX = CACHE / "vault-prefix"


def _vault_program():
    return shutil.which("vault") or shutil.which("vault", path=VAULT_PREFIX / "bin")


def install_vault():
    if not _vault_program():
        channel = ["--override-channels", "--channel", "conda-forge"]
        subprocess.run(
            ["micromamba", "create", "--yes", "--quiet", "--prefix", VAULT_PREFIX, *channel, "vault"],
            check=True,
        )


@contextmanager
def _running(command, port):
    with tempfile.TemporaryDirectory(prefix="tailrace-key-service-") as folder:
        server = Server(command, port, Path(folder, "server.log"))
        server.url = f"http://127.0.0.1:{port}"
        try:
            server.start()
            yield server
        finally:
            server.kill()


@contextmanager
def vault():
    """The server has `variables`, a `client` with the root token, and `new_key()`, which gives a key's URL."""
    if not (program := _vault_program()):
        unavailable("This needs Vault: put vault on the PATH, or run `python -m tests.servers.download`.")
    port = free_port()
    options = f"-dev -dev-no-store-token -dev-root-token-id={TOKEN} -dev-listen-address=127.0.0.1:{port}"
    with _running([program, "server", *options.split()], port) as server:
        server.variables = {"VAULT_ADDR": server.url, "VAULT_TOKEN": TOKEN}
        server.client = client = hvac.Client(server.url, TOKEN)

        def has_transit():
            with suppress(hvac.exceptions.VaultError):
                return client.sys.enable_secrets_engine("transit") is not None

        def new_key(**options):
            client.secrets.transit.create_key(name := unique("key"), **options)
            return f"hcvault://transit/{name}"

        eventually(has_transit)
        server.new_key = new_key
        yield server


@contextmanager
def kms():
    """The server has `variables`, a `client`, and `new_key()`, which gives a key's URL."""
    port = free_port()
    with _running([sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", str(port)], port) as server:
        server.variables = {
            "AWS_ENDPOINT_URL": server.url,
            "AWS_ENDPOINT_URL_KMS": server.url,
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ACCESS_KEY_ID": "testing",
            "AWS_SECRET_ACCESS_KEY": TOKEN,
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        }
        server.client = boto3.Session("testing", TOKEN, region_name=REGION).client(
            "kms", endpoint_url=server.url
        )
        server.new_key = lambda: f"aws-kms://{server.client.create_key()['KeyMetadata']['Arn']}"
        yield server
