"""Searches what an output shows for a person. It follows the manual, and imports nothing from `worker`."""

import hashlib
import hmac
import json
from base64 import b64decode
from contextlib import suppress

from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF


def live(messages, *, compacted):
    """The records that compaction would leave. A tombstone is no record."""
    if compacted:
        messages = {(message.partition(), message.key()): message for message in messages}.values()
    return [message for message in messages if message.value() is not None]


def live_keys(key_messages, wrapping_secret):
    """The encryption keys that are not destroyed, by their ids."""
    wrapping = AESGCM(HKDF(SHA256(), 32, None, b"tailrace key wrapping").derive(wrapping_secret.encode()))
    keys = {}
    for message in live(key_messages, compacted=True):
        if (stored := message.value())[0] == 1:
            key_id = bytes.fromhex(message.key().decode().split("/")[1])
            keys[key_id] = wrapping.decrypt(stored[9:21], stored[21:], message.key())
    return keys


def digests(text, secrets, scopes):
    keys = [secret.encode() for secret in secrets]
    keys += [hmac.digest(key, scope.encode(), "sha256") for key in keys for scope in scopes]
    keyed = [hmac.digest(key, f"{len(text)}:{text},".encode(), "sha256")[:16].hex() for key in keys]
    return [*keyed, hashlib.md5(text.encode()).hexdigest(), hashlib.sha256(text.encode()).hexdigest()]


def sightings(records, person, secrets, keys, scopes=()):
    """Each form in which one of the person's texts shows, with the part of the message that has it."""
    hashed = [digest for text in person for digest in digests(text, secrets, scopes)]
    found = set()
    for record in records:
        for part, text in _texts(record):
            if any(clear in text for clear in person):
                found.add(("clear", part))
            if any(digest in text for digest in hashed):
                found.add(("digest", part))
            if (plaintext := _decrypted(text, keys)) and any(
                wanted in plaintext for wanted in (*person, *hashed)
            ):
                found.add(("ciphertext", part))
    return found


def _texts(record):
    yield "key", (record.key() or b"").decode()
    for name, value in record.headers() or ():
        yield from (("header", name), ("header", (value or b"").decode()))
    yield from (("field", text) for text in _names_and_leaves(json.loads(record.value())))


def _names_and_leaves(value):
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        return [text for element in value for text in _names_and_leaves(element)]
    return [str(value)]


def _decrypted(text, keys):
    data = b""
    with suppress(ValueError):
        data = b64decode(text, validate=True)
    if data[:1] != b"\x01" or not (key := keys.get(data[1:13])):
        return None
    nonce_at = 15 + int.from_bytes(data[13:15], "big")
    return (
        AESGCM(key).decrypt(data[nonce_at : nonce_at + 12], data[nonce_at + 12 :], data[:nonce_at]).decode()
    )
