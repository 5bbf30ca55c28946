"""A wrapping key in the transit engine of HashiCorp Vault."""

import os
from base64 import b64decode, b64encode
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import hvac
import requests
from hvac import exceptions

from worker.encryption.key_service import TIMEOUT_SECONDS, KeyService
from worker.records.errors import SettingsError

# A key that was made with derived=true needs a context, so this must never change. Other keys ignore it.
_CONTEXT = b64encode(b"tailrace").decode()
_NOT_A_CIPHERTEXT = "vault:v1:AAAA"


class KubernetesLogin(NamedTuple):
    """How a pod signs in with the token of its service account."""

    role: str
    mount: str
    token_file: Path


class Vault(KeyService):
    def __init__(self, url: str, login: KubernetesLogin | None = None) -> None:
        super().__init__(url)
        if not os.environ.get("VAULT_ADDR"):
            raise SettingsError(f"VAULT_ADDR is not set, and the wrapping key {url} needs Vault's address")
        mount, _, name = url.partition("://")[2].rpartition("/")
        self._key, self._login = {"mount_point": mount, "name": name, "context": _CONTEXT}, login

    def check(self) -> None:
        with self._transit() as transit:
            try:
                transit.decrypt_data(ciphertext=_NOT_A_CIPHERTEXT, **self._key)
            except exceptions.InvalidRequest as error:
                if "not found" in str(error.errors):
                    raise

    def encrypt(self, secret: bytes) -> bytes:
        self.check()  # Asked to encrypt under a mistyped name, Vault would make that key.
        with self._transit() as transit:
            answer = transit.encrypt_data(plaintext=b64encode(secret).decode(), **self._key)
            return str(answer["data"]["ciphertext"]).encode()

    def decrypt(self, ciphertext: bytes) -> bytes:
        with self._transit() as transit:
            answer = transit.decrypt_data(ciphertext=ciphertext.decode(), **self._key)
            return b64decode(answer["data"]["plaintext"])

    @contextmanager
    def _transit(self) -> Iterator[Any]:
        """Signs in afresh, since calls are rare and a token may have expired."""
        try:
            client = hvac.Client(timeout=TIMEOUT_SECONDS, namespace=os.environ.get("VAULT_NAMESPACE"))
            if self._login:
                self._sign_in(client, self._login)
            yield client.secrets.transit
        except (exceptions.Forbidden, exceptions.Unauthorized):
            cure = "check the token, and that its policy may update the key's decrypt and encrypt paths"
            raise self._refused(f"permission denied; {cure}") from None
        except exceptions.InvalidPath:
            raise self._refused("Vault has no transit engine at that mount; correct it") from None
        except exceptions.InvalidRequest as error:
            if "not found" in str(error.errors):
                raise self._refused("there is no such key; correct its name, or create it") from None
            raise self._refused(
                "Vault rejects the request; check that the key can encrypt, that it is the one which the key "
                "topic was written under, and its min_decryption_version"
            ) from None
        except requests.exceptions.SSLError as error:
            if "EOF" in str(error):  # The connection dropped during the handshake.
                raise self._unavailable("the connection was closed") from None
            raise self._refused("TLS failed; check VAULT_ADDR and VAULT_CACERT") from None
        except (
            exceptions.VaultError,
            requests.ConnectionError,
            requests.Timeout,
            requests.exceptions.ChunkedEncodingError,
        ) as error:
            raise self._unavailable(type(error).__name__) from None
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise self._refused(f"check the VAULT_ variables ({type(error).__name__})") from None

    def _sign_in(self, client: Any, login: KubernetesLogin) -> None:
        try:
            token = login.token_file.read_text().strip()
        except OSError as error:
            raise self._refused(f"cannot read {login.token_file}: {error.strerror}") from None
        try:
            client.auth.kubernetes.login(login.role, token, mount_point=login.mount)
        except (exceptions.Forbidden, exceptions.InvalidRequest, exceptions.InvalidPath):
            problem = f"Vault does not let this service account sign in at auth/{login.mount}"
            raise self._refused(f"{problem}; check the role {login.role}") from None
