"""Writes and reads the messages of a key topic, each of which holds one wrapped encryption key.

The messages are stored, so their layout must never change.
"""

import os
import re
import struct
from collections.abc import Callable
from itertools import chain, repeat
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.hmac import HMAC
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

KEY_BYTES, KEY_ID_BYTES, NONCE_BYTES, PSEUDONYM_BYTES = 32, 12, 12, 16
_WRAPPED, _DESTROYED = b"\1", b"\2"
_CHECK_BYTES = 8
_is_key_name = re.compile(rb"[0-9a-f]{32}/[0-9a-f]{24}").fullmatch


def random_bytes(size: int) -> Callable[[], bytes]:
    """Returns a function that gives `size` random bytes. It asks the system for a thousand calls' worth."""
    pieces = struct.Struct(f"{size}s" * 1_000)
    return chain.from_iterable(map(pieces.unpack, map(os.urandom, repeat(pieces.size)))).__next__


class KeyName(NamedTuple):
    """Names an encryption key. Two workers may make one for a subject at once, so each has its own id."""

    pseudonym: bytes
    key_id: bytes


def key_name(message_key: bytes | None) -> KeyName | None:
    """Parses a message key. Returns None if it does not name an encryption key."""
    if not (message_key and _is_key_name(message_key)):
        return None
    both = bytes.fromhex(message_key.decode().replace("/", ""))
    return KeyName(both[:PSEUDONYM_BYTES], both[PSEUDONYM_BYTES:])


class UnreadableKey(Exception):
    """The message was written under another secret, or not by Tailrace."""


class Wrapping:
    """Wraps and unwraps encryption keys, and makes pseudonyms for subjects, with the wrapping secret."""

    def __init__(self, secret: bytes) -> None:
        def derived(purpose: bytes, size: int) -> bytes:
            return HKDF(SHA256(), size, salt=None, info=purpose).derive(secret)

        self._cipher = AESGCM(derived(b"tailrace key wrapping", KEY_BYTES))
        self._new_hmac = HMAC(derived(b"tailrace subject pseudonym", KEY_BYTES), SHA256()).copy
        self._nonce = random_bytes(NONCE_BYTES)
        check = derived(b"tailrace secret check", _CHECK_BYTES)
        self._prefix = _WRAPPED + check
        # The marker replaces a destroyed key for good. After a tombstone, a destroyed key would look like a
        # lost one.
        self.marker = _DESTROYED + check

    def pseudonym(self, subject: str) -> bytes:
        state = self._new_hmac()
        state.update(subject.encode())
        return state.finalize()[:PSEUDONYM_BYTES]

    def wrap(self, pseudonym: bytes, key_id: bytes, encryption_key: bytes) -> tuple[bytes, bytes]:
        """Returns the key and the value of the message that stores an encryption key."""
        name, nonce = f"{pseudonym.hex()}/{key_id.hex()}".encode(), self._nonce()
        return name, self._prefix + nonce + self._cipher.encrypt(nonce, encryption_key, name)

    def unwrap(self, message_key: bytes, value: bytes | None) -> bytes | None:
        """Returns the encryption key in a message, or None if it is destroyed. Raises UnreadableKey."""
        if value is None or value == self.marker:
            return None
        if not value.startswith(self._prefix):
            raise UnreadableKey
        start = len(self._prefix) + NONCE_BYTES
        try:
            return self._cipher.decrypt(value[len(self._prefix) : start], value[start:], message_key)
        except (InvalidTag, ValueError):
            raise UnreadableKey from None
