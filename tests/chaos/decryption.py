"""Decrypts by the layouts in docs/encrypting.md."""

import hmac
import re
from binascii import a2b_base64

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

EMAIL = rb'"user":(\d+),"email":"([^"]*)'


class Keys:
    """The keys in some messages of a key topic. `fields` finds a record's subject and its ciphertext."""

    def __init__(self, secret, messages, fields=EMAIL):
        self._find = re.compile(fields).search
        wrapping, self._pseudonym_key = (
            HKDF(SHA256(), 32, None, info).derive(secret.encode())
            for info in (b"tailrace key wrapping", b"tailrace subject pseudonym")
        )
        self._wrapped = {message.key(): message.value() for message in messages}
        self._wrapping, self._ciphers = AESGCM(wrapping), {}

    def decrypted(self, value):
        """The record with its plain field, or None unless a key of the record's own subject opens it."""
        if not (found := self._find(value)):
            return None
        try:
            data = a2b_base64(found[2])
            key = found[1], data[1:13]
            cipher = self._ciphers.get(key) or self._unwrap(*key)
            end = 15 + int.from_bytes(data[13:15])
            plain = cipher.decrypt(data[end : end + 12], data[end + 12 :], data[:end])
        except (KeyError, ValueError, InvalidTag):
            return None
        return value[: found.start(2)] + plain.removeprefix(b"s") + value[found.end(2) :]

    def count(self, subject):
        """How many of the subject's keys are not destroyed."""
        prefix = self._prefix(subject)
        stored = (value for name, value in self._wrapped.items() if name.startswith(prefix))
        return sum(value is not None and value[0] == 1 for value in stored)

    def _prefix(self, subject):
        return hmac.digest(self._pseudonym_key, subject, "sha256")[:16].hex().encode() + b"/"

    def _unwrap(self, subject, key_id):
        name = self._prefix(subject) + key_id.hex().encode()
        stored = self._wrapped[name] or b""
        cipher = AESGCM(self._wrapping.decrypt(stored[9:21], stored[21:], name))
        self._ciphers[subject, key_id] = cipher
        return cipher
