"""Where the steps get their keys, and the stand-ins for commands that must not touch real ones."""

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
    """A topic of keys, and whether a step encrypts or decrypts with them."""

    topic: str
    encrypts: bool


class Keys(ABC):
    """The keys of one topic."""

    nonce: Callable[[], bytes]

    def refresh(self) -> None:  # noqa: B027
        """To be called before they are used for a batch."""

    @abstractmethod
    def of_subject(self, subject: str) -> SubjectKey:
        """Makes a key if the subject has none."""

    @abstractmethod
    def with_id(self, key_id: bytes) -> AESGCM | None:
        """None if the key is destroyed. Raises RecordError if there never was one."""


KeySource: TypeAlias = Callable[[KeyUse], Keys]


class ThrowawayKeys(Keys):
    """They follow from a seed, and are stored nowhere. A `repeatable` set always gives the same texts."""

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
