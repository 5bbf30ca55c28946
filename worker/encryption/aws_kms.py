"""A wrapping key in AWS KMS. boto3 finds the credentials, and the key's ARN gives the region."""

from functools import cached_property
from typing import Any

import boto3
from botocore import exceptions
from botocore.config import Config

from worker.encryption.key_service import TIMEOUT_SECONDS, KeyService
from worker.records.errors import ServiceRefused

# KMS decrypts only under the context that it encrypted with, so this must never change.
_CONTEXT = {"application": "tailrace"}
_OUTAGES = {"ThrottlingException", "Throttling", "LimitExceededException", "IDPCommunicationError"}
_CURES = {
    "AccessDeniedException": "check its ARN, and allow kms:Decrypt and kms:Encrypt on it",
    "DisabledException": "it is disabled; enable it",
    "KMSInvalidStateException": "it is disabled, or is being deleted; enable it",
    "NotFoundException": "there is no such key; correct its ARN",
    "IncorrectKeyException": "it is not the key that the key topic was written under",
    "InvalidCiphertextException": "it is not the key that the key topic was written under",
}


class _Denied(ServiceRefused):
    """KMS does not allow the caller this operation."""


class AwsKms(KeyService):
    def __init__(self, url: str) -> None:
        super().__init__(url)
        self._arn = url.partition("://")[2]

    def check(self) -> None:
        try:
            ciphertext = self.encrypt(b"check")
        except _Denied:
            return  # A role that may only decrypt has nothing to try until the topic has a secret.
        self.decrypt(ciphertext)

    def encrypt(self, secret: bytes) -> bytes:
        return bytes(self._call("encrypt", Plaintext=secret)["CiphertextBlob"])

    def decrypt(self, ciphertext: bytes) -> bytes:
        return bytes(self._call("decrypt", CiphertextBlob=ciphertext)["Plaintext"])

    @cached_property
    def _client(self) -> Any:
        once = {"total_max_attempts": 1}
        config = Config(connect_timeout=TIMEOUT_SECONDS, read_timeout=TIMEOUT_SECONDS, retries=once)
        return boto3.Session(region_name=self._arn.split(":")[3]).client("kms", config=config)

    def _call(self, operation: str, **arguments: bytes) -> Any:
        try:
            return getattr(self._client, operation)(KeyId=self._arn, EncryptionContext=_CONTEXT, **arguments)
        except exceptions.ClientError as error:
            code, status = (
                error.response["Error"]["Code"],
                error.response["ResponseMetadata"]["HTTPStatusCode"],
            )
            if code in _OUTAGES or status == 429 or status >= 500:
                raise self._unavailable(code) from None
            refusal = self._refused(f"{_CURES.get(code, 'check the AWS credentials and the key')} ({code})")
            raise (_Denied(*refusal.args) if code == "AccessDeniedException" else refusal) from None
        except exceptions.SSLError:
            raise self._refused("TLS failed; check AWS_CA_BUNDLE") from None
        except (
            exceptions.ConnectionError,
            exceptions.HTTPClientError,
            exceptions.CredentialRetrievalError,
        ) as error:
            raise self._unavailable(type(error).__name__) from None
        except (exceptions.BotoCoreError, OSError, ValueError) as error:
            raise self._refused(f"check the AWS credentials and settings ({type(error).__name__})") from None
