"""The interface through which steps get encryption keys, and throwaway keys for `preview` and `test`."""

import hmac
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from worker.encryption.ciphertexts import SubjectKey
from worker.encryption.key_messages import KEY_BYTES, KEY_ID_BYTES, NONCE_BYTES, random_bytes
from worker.records.errors import RecordError


class KeyUse(NamedTuple):
    """A key topic, and whether a step encrypts or decrypts with its keys."""

    topic: str
    encrypts: bool


class Keys(ABC):
    """The encryption keys of one key topic."""

    nonce: Callable[[], bytes]

    def refresh(self) -> None:  # noqa: B027
        """Brings the keys up to date. Call this before using them for a batch."""

    @abstractmethod
    def of_subject(self, subject: str) -> SubjectKey:
        """Returns the subject's key, and makes one if the subject has none."""

    @abstractmethod
    def with_id(self, key_id: bytes) -> AESGCM | None:
        """Returns a key's cipher, or None if it is destroyed. Raises RecordError if it never existed."""


KeySource: TypeAlias = Callable[[KeyUse], Keys]


class ThrowawayKeys(Keys):
    """Keys that follow from a seed and are stored nowhere. If `repeatable`, ciphertexts never vary."""

    def __init__(self, *, repeatable: bool = False) -> None:
        self._seed = bytes(KEY_BYTES) if repeatable else os.urandom(KEY_BYTES)
        self.nonce = (lambda: bytes(NONCE_BYTES)) if repeatable else random_bytes(NONCE_BYTES)

    def source(self, use: KeyUse) -> Keys:
        return self

    def of_subject(self, subject: str) -> SubjectKey:
        key_id = self._signed(self._digest(b"subject" + subject.encode()))
        return key_id, self.with_id(key_id)

    def with_id(self, key_id: bytes) -> AESGCM:
        if key_id != self._signed(key_id):
            raise RecordError(
                "UNKNOWN_KEY", "preview and test never read real keys, so they decrypt only what they encrypt"
            )
        return AESGCM(self._digest(b"key" + key_id))

    def _signed(self, data: bytes) -> bytes:
        """An id whose second half shows that it was made here."""
        half = data[: KEY_ID_BYTES // 2]
        return half + self._digest(b"id" + half)[: len(half)]

    def _digest(self, data: bytes) -> bytes:
        return hmac.digest(self._seed, data, "sha256")
