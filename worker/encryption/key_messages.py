"""Writes and reads the messages of a key topic: the wrapped encryption keys, and what opens and finds them.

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
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from worker.sql.digest import hmac_sha256

KEY_BYTES, KEY_ID_BYTES, NONCE_BYTES, PSEUDONYM_BYTES = 32, 12, 12, 16
_WRAPPED, _DESTROYED, _SERVICE_SECRET = b"\1", b"\2", b"\3"
_CHECK_BYTES = 8
_is_key_name = re.compile(rb"[0-9a-f]{32}/[0-9a-f]{24}").fullmatch
_inheritance_name = re.compile(rb"pseudonyms/([0-9a-f]{16})/([0-9a-f]{16})").fullmatch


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


def check_of(value: bytes) -> bytes:
    """The check in a message's value, which tells the wrapping that it was written under."""
    return value[1 : 1 + _CHECK_BYTES]


def marker_for(value: bytes) -> bytes:
    """What replaces a destroyed key for good. After a tombstone, the key would look like a lost one."""
    return _DESTROYED + check_of(value)


def is_destroyed(value: bytes | None) -> bool:
    return value is None or (len(value) == 1 + _CHECK_BYTES and value.startswith(_DESTROYED))


def inheritance_checks(message_key: bytes) -> tuple[bytes, bytes] | None:
    """For a message of `Wrapping.inherit`, the checks of the heir and of the pseudonym key's origin."""
    found = _inheritance_name(message_key)
    return (bytes.fromhex(found[1].decode()), bytes.fromhex(found[2].decode())) if found else None


class ServiceSecret(NamedTuple):
    """A wrapping secret that a key service has encrypted."""

    check: bytes
    url: str
    ciphertext: bytes

    def message(self) -> tuple[bytes, bytes]:
        value = _SERVICE_SECRET + self.check + self.url.encode() + b"\n" + self.ciphertext
        return f"secret/{self.check.hex()}".encode(), value


def service_secret(message_key: bytes, value: bytes) -> ServiceSecret:
    """Parses a message of `ServiceSecret`. Raises UnreadableKey."""
    url, _, ciphertext = value[1 + _CHECK_BYTES :].partition(b"\n")
    secret = ServiceSecret(check_of(value), url.decode(errors="replace"), ciphertext)
    if secret.message() != (message_key, value):
        raise UnreadableKey
    return secret


def pseudonymizer(pseudonym_key: bytes) -> Callable[[str], bytes]:
    """Returns a function that gives a subject's pseudonym."""
    return lambda subject: hmac_sha256(pseudonym_key, subject.encode())[:PSEUDONYM_BYTES]


class Wrapping:
    """Wraps and unwraps encryption keys, and makes pseudonyms for subjects, with one wrapping secret."""

    def __init__(self, secret: bytes) -> None:
        def derived(purpose: bytes, size: int) -> bytes:
            return HKDF(SHA256(), size, salt=None, info=purpose).derive(secret)

        self.secret = secret
        self.check = derived(b"tailrace secret check", _CHECK_BYTES)
        self.marker = _DESTROYED + self.check
        self.pseudonym_key = derived(b"tailrace subject pseudonym", KEY_BYTES)
        self.pseudonym = pseudonymizer(self.pseudonym_key)
        self._cipher = AESGCM(derived(b"tailrace key wrapping", KEY_BYTES))
        self._nonce = random_bytes(NONCE_BYTES)
        self._prefix = _WRAPPED + self.check

    def wrap(self, pseudonym: bytes, key_id: bytes, encryption_key: bytes) -> tuple[bytes, bytes]:
        """Returns the key and the value of the message that stores an encryption key."""
        name = f"{pseudonym.hex()}/{key_id.hex()}".encode()
        return name, self.wrapped(name, encryption_key)

    def inherit(self, origin: bytes, pseudonym_key: bytes) -> tuple[bytes, bytes]:
        """Returns the message that stores the pseudonym key of the wrapping whose check is `origin`."""
        name = f"pseudonyms/{self.check.hex()}/{origin.hex()}".encode()
        return name, self.wrapped(name, pseudonym_key)

    def wrapped(self, message_key: bytes, key: bytes) -> bytes:
        nonce = self._nonce()
        return self._prefix + nonce + self._cipher.encrypt(nonce, key, message_key)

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
