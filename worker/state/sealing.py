"""Encrypts the messages of a state topic. They are stored, so their layout must never change.

A value is the byte 0 and the plain bytes, or the byte 1, a nonce of 12 bytes, and AES-256-GCM of the plain
bytes with the message's key as associated data.
"""

import hmac
import os
from collections.abc import Sequence
from contextlib import suppress

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

OVERHEAD_BYTES = 1 + 12 + 16
_PLAIN, _ENCRYPTED = b"\0", b"\1"


class UnreadableState(Exception):
    """None of the secrets opens a message."""


class Sealer:
    """Encrypts under `secret`, if there is one. `others` only open what was stored under them."""

    def __init__(self, secret: bytes | None, others: Sequence[bytes] = ()) -> None:
        self._secret = secret
        self._known = [*filter(None, [secret]), *others]

    def seal(self, key: bytes, plain: bytes) -> bytes:
        if self._secret is None:
            return _PLAIN + plain
        nonce = os.urandom(12)
        return _ENCRYPTED + nonce + _cipher(self._secret, nonce).encrypt(nonce, plain, key)

    def open(self, key: bytes, value: bytes) -> tuple[bytes, bool]:
        """The plain bytes, and whether they were stored as `seal` would store them today."""
        if value[:1] == _PLAIN:
            return value[1:], self._secret is None
        nonce = value[1:13]
        for secret in self._known if value[:1] == _ENCRYPTED and len(value) >= OVERHEAD_BYTES else ():
            with suppress(InvalidTag):
                return _cipher(secret, nonce).decrypt(nonce, value[13:], key), secret == self._secret
        raise UnreadableState


def _cipher(secret: bytes, nonce: bytes) -> AESGCM:
    """Each nonce has a key of its own, so that no key comes near AES-GCM's limit of 2³² messages."""
    # The text is not UTF-8, so that no digest and no `hash_scope` is made from the same.
    return AESGCM(hmac.digest(secret, b"\xfftailrace state" + nonce, "sha256"))
