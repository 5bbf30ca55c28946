"""Turns a published record into a line of an export, with its ciphertexts decrypted."""

from base64 import b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial

import msgspec
from confluent_kafka import Message
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from worker.delivery.encryption_keys import OUTAGE_SECONDS, open_ring
from worker.delivery.runtime import Runtime
from worker.encryption.ciphertexts import as_ciphertext
from worker.encryption.key_ring import KeyRing
from worker.engine.batch import Headers
from worker.engine.engine import Engine
from worker.formats.json import encoder
from worker.jobs.purge.encryption import SubjectKeys
from worker.kafka.offsets import offset_of, partition_of
from worker.planning.json_texts import JsonTexts
from worker.planning.plan import Branch
from worker.records.errors import RecordError
from worker.records.values import Value


class Decryption:
    """Decrypts with the subject's own keys, so that somebody else's fields in the same record stay hidden.

    Where the subject is not what chooses a key, any key of that topic may be the subject's.
    """

    def __init__(self, runtime: Runtime, group: str, keys: Sequence[SubjectKeys], stack: ExitStack) -> None:
        self._keys, self._retrier = keys, runtime.retrier
        opening = partial(open_ring, runtime, runtime.output_cluster, group, encrypts=False, decrypts=True)
        self._rings: list[KeyRing] = [
            stack.enter_context(opening(found.topic, patience=OUTAGE_SECONDS))[0]
            for found in keys
            if found.why_none
        ]

    def decrypted(self, value: Value) -> Value:
        """The value with each ciphertext that it can open replaced. Raises RecordError for a changed one."""
        if isinstance(value, dict):
            return {name: self.decrypted(inner) for name, inner in value.items()}
        if isinstance(value, list):
            return [*map(self.decrypted, value)]
        if isinstance(value, str) and (ciphertext := as_ciphertext(value)):
            for cipher in self._ciphers(ciphertext.key_id):
                return cipher and self.decrypted(ciphertext.decrypt(cipher))
        return value

    def _ciphers(self, key_id: bytes) -> Iterator[AESGCM | None]:
        """Yields the key's cipher, or None if it is destroyed, or nothing if it is not to be had."""
        yield from (found.cipher(key_id) for found in self._keys if key_id in found.ids)
        for ring in self._rings:
            with suppress(RecordError):
                yield self._retrier.retry(partial(ring.with_id, key_id))


class RecordLines:
    """Makes the lines of one output's records."""

    def __init__(self, engine: Engine, branches: list[Branch], decryption: Decryption) -> None:
        self.count = self._unreadable = 0
        self._codecs, self._branch, self._decryption = engine.codecs, branches[0], decryption
        self._json_texts = JsonTexts.written_by(branches, engine.plan.pipeline.case_sensitive)
        self._encode = encoder(engine.plan.pipeline.timezone)

    def line(self, record: Message, headers: Headers) -> bytes:
        (topic, partition), key, data = partition_of(record), record.key(), record.value() or b""
        self.count += 1
        if (value := self._json(lambda: self._value(data, headers))) is None:
            self._unreadable += 1
        return msgspec.json.encode(
            {
                "topic": topic,
                "partition": partition,
                "offset": offset_of(record),
                "timestamp": record.timestamp()[1],
                "key": None if key is None else self._json(lambda: self._key(key, headers)) or _text(key),
                "headers": {
                    name: None if header is None else _text(header) for name, header in headers or ()
                },
                "value": _text(data) if value is None else value,
            }
        )

    def problems(self) -> Iterator[str]:
        if self._unreadable:
            yield f"{self._unreadable:,} of its records could not be decoded, and are given as they are"

    def _json(self, read: Callable[[], Value]) -> msgspec.Raw | None:
        with suppress(RecordError):
            return msgspec.Raw(self._encode(self._decryption.decrypted(read())))
        return None

    def _value(self, data: bytes, headers: Headers) -> Value:
        return self._json_texts.parse(self._codecs.read_output(self._branch.output.topic, data, headers))

    def _key(self, key: bytes, headers: Headers) -> Value:
        if not self._branch.key:
            return self._codecs.decode_key(key, headers)
        if key.startswith((b"\0", b"{", b"[")):  # Only a struct or an array is in the output's format.
            return self._codecs.read_output(self._branch.output.topic, key, headers, "key")
        return _text(key)


def _text(data: bytes) -> str:
    """The bytes as text, or in base64 if they are not UTF-8."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return b64encode(data).decode()
