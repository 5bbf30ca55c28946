"""Encrypts a value into a field's text, and parses that text. It is stored, so its layout must not change."""

from binascii import a2b_base64, b2a_base64
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from worker.encryption.key_messages import KEY_ID_BYTES, NONCE_BYTES
from worker.encryption.plaintexts import describe_schema, from_plaintext, keeps_raw, to_plaintext
from worker.records.errors import RecordError
from worker.records.recoded import as_raw
from worker.records.values import Value
from worker.schemas.model import Schema

_VERSION = b"\1"
_LENGTH_BYTES, _TAG_BYTES = 2, 16
_SCHEMA_START = len(_VERSION) + KEY_ID_BYTES + _LENGTH_BYTES

# A subject's encryption key: its id, and its cipher.
SubjectKey: TypeAlias = tuple[bytes, AESGCM]


def encryptor(nonce: Callable[[], bytes], schema: Schema | None = None) -> Callable[[SubjectKey, Value], str]:
    """Returns a function that encrypts a value under a subject's encryption key.

    The schema stays readable, so that a decrypted output keeps its schema once a key is destroyed.
    """
    description = describe_schema(schema) if schema else b""
    if len(description) >= 256**_LENGTH_BYTES:
        description = b""
    is_raw = schema is None or keeps_raw(schema)
    after_id = len(description).to_bytes(_LENGTH_BYTES) + description

    def encrypt(subject_key: SubjectKey, value: Value) -> str:
        header, once = _VERSION + subject_key[0] + after_id, nonce()
        sealed = subject_key[1].encrypt(
            once, to_plaintext(as_raw(value) if type(value) is not str and is_raw else value), header
        )
        return b2a_base64(header + once + sealed, newline=False).decode()

    return encrypt


class Ciphertext(NamedTuple):
    header: bytes
    nonce: bytes
    sealed: bytes

    @property
    def key_id(self) -> bytes:
        return self.header[len(_VERSION) : len(_VERSION) + KEY_ID_BYTES]

    @property
    def schema_description(self) -> bytes:
        return self.header[_SCHEMA_START:]

    def decrypt(self, cipher: AESGCM) -> Value:
        try:
            return from_plaintext(cipher.decrypt(self.nonce, self.sealed, self.header))
        except InvalidTag:
            raise RecordError("DECRYPTION_FAILED", "a value was changed after it was encrypted") from None


def as_ciphertext(value: Value) -> Ciphertext | None:
    """Splits a value into the parts of a ciphertext. Returns None if the value is not of that form."""
    try:
        data = a2b_base64(value)
    except (TypeError, ValueError):
        return None
    nonce = _SCHEMA_START + int.from_bytes(data[_SCHEMA_START - _LENGTH_BYTES : _SCHEMA_START])
    sealed = nonce + NONCE_BYTES
    # Other texts decode to the same bytes, and a change to one of them must not pass.
    is_as_written = b2a_base64(data, newline=False).decode() == value
    if not (is_as_written and data.startswith(_VERSION) and len(data) > sealed + _TAG_BYTES):
        return None
    return Ciphertext(data[:nonce], data[nonce:sealed], data[sealed:])
