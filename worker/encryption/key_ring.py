"""Holds a worker's encryption keys: those that it has read from a key topic, and those that it has made."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from random import SystemRandom
from typing import Protocol

from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from worker.encryption.ciphertexts import SubjectKey
from worker.encryption.key_messages import (
    KEY_BYTES,
    KEY_ID_BYTES,
    NONCE_BYTES,
    KeyName,
    key_name,
    random_bytes,
)
from worker.encryption.keys import Keys
from worker.encryption.wrappings import Wrappings
from worker.records.errors import RecordError, ServiceRefused

# A cipher takes about 2 kB, so only those of the latest subjects are kept.
_MOST_CIPHERS = 10_000
# So many do not fit in the processor's cache. Where subjects seldom come again, few are kept for a while.
_FEW_CIPHERS = 32
_SMALL_TABLES_IN_A_ROW = 30_000
_LONGEST_REMEMBERED = 200
# AES-GCM with random nonces is safe for 2**32 values under one key. Workers share no count, so each value
# has this small chance to be its key's last. The chance that a key reaches the limit is then 1 in 10**27.
RENEWAL_CHANCE = 2**-26

KeyMessage = tuple[bytes | None, bytes | None]


class KeyLog(Protocol):
    """Reads a key topic. A method raises ServiceUnavailable if it cannot read as far as it promises."""

    topic: str

    def committed(self) -> Iterable[KeyMessage]:
        """The new messages, up to the first open transaction."""

    def written(self) -> Iterable[KeyMessage]:
        """The new messages, up to the last that has been written. It waits for open transactions."""


class KeyRing(Keys):
    def __init__(self, wrappings: Wrappings, log: KeyLog, *, encrypts: bool, decrypts: bool) -> None:
        self.topic = log.topic
        self.nonce = chain.from_iterable(self._runs_of_nonces()).__next__
        self._latest_subject = ""
        self._wrappings, self._log = wrappings, log
        self._encrypts, self._decrypts = encrypts, decrypts
        self._new_id_and_key = random_bytes(KEY_ID_BYTES + KEY_BYTES)
        # The newest key of each subject, as its id and then the key, since one object takes the least memory.
        self._by_pseudonym: dict[bytes, bytes] = {}
        self._by_id: dict[bytes, bytes | None] = {}  # None for a destroyed key.
        self._recent_subjects: dict[str, SubjectKey] = {}
        self._recent_hits = self._small_tables_left = 0
        self._recent_ids: dict[bytes, AESGCM] = {}
        self._unsent: list[tuple[bytes, bytes]] = []
        # The messages of the keys that this worker made, until they are read back from the topic.
        self._uncommitted: dict[bytes | None, bytes] = {}
        self._committed: dict[bytes | None, bytes] = {}
        # While a new wrapping is rolled out, a running worker that lacks it goes on for as long as it can.
        self._newer_ids: set[bytes] = set()
        self._is_running = self._is_rewrapped = False
        self._has_read_committed = self._has_read_written = False

    def expire(self) -> None:
        """Makes the next batch read the topic again, since keys may have been added or destroyed."""
        self._has_read_committed = self._has_read_written = False

    def refresh(self) -> None:
        if not self._has_read_committed:
            self.take(self._log.committed())
            self._settle(has_read_written=False)
            self._has_read_committed = self._is_running = True

    def restart(self) -> None:
        """Reads on as at the start, when the key service is asked, and every key must open."""
        self._is_running = False
        self.expire()
        self.refresh()

    def of_subject(self, subject: str) -> SubjectKey:
        self._latest_subject = subject
        if subject_key := self._recent_subjects.get(subject):
            self._recent_hits += 1
            return subject_key
        current = self._wrappings.current
        assert current
        pseudonym = current.pseudonym(subject)
        stored = self._by_pseudonym.get(pseudonym) or self._earlier_key(subject) or self._make_key(pseudonym)
        subject_key = stored[:KEY_ID_BYTES], AESGCM(stored[KEY_ID_BYTES:])
        if len(self._recent_subjects) >= (_FEW_CIPHERS if self._small_tables_left else _MOST_CIPHERS):
            self._forget_recent_subjects()
        if len(subject) <= _LONGEST_REMEMBERED:
            self._recent_subjects[subject] = subject_key
        return subject_key

    def with_id(self, key_id: bytes) -> AESGCM | None:
        if cipher := self._recent_ids.get(key_id):
            return cipher
        if key_id not in self._by_id and not self._has_read_written:
            # The key's transaction may be committed, but lie behind another that is still open.
            self.take(self._log.written())
            self._settle(has_read_written=True)
            self._has_read_written = True
        if key_id not in self._by_id:
            if key_id in self._newer_ids:
                raise self._outdated()
            problem = f"a value names a key that topic {self.topic} has never held"
            raise RecordError("UNKNOWN_KEY", f"{problem}; it was changed, or its keys are in another topic")
        if (encryption_key := self._by_id[key_id]) is None:
            return None
        if len(self._recent_ids) >= _MOST_CIPHERS:
            self._recent_ids.clear()
        cipher = self._recent_ids[key_id] = AESGCM(encryption_key)
        return cipher

    def take(self, messages: Iterable[KeyMessage]) -> None:
        """Takes in the topic's committed messages, in their order."""
        for message_key, value in messages:
            if value and value == (
                self._committed.pop(message_key, None) or self._uncommitted.pop(message_key, None)
            ):
                continue
            if opened := self._wrappings.read(message_key, value):
                self._take(*opened)

    def unsent(self) -> list[tuple[bytes, bytes]]:
        """Takes the messages of the new keys. The caller must send them ahead of anything they encrypt."""
        messages, self._unsent = self._unsent, []
        return messages

    def end_transaction(self, *, is_committed: bool) -> None:
        """Forgets each new key that the topic may lack. One that it has after all is read back later."""
        lost = dict(self._unsent) if is_committed else self._uncommitted
        for name in filter(None, map(key_name, lost)):
            self._drop(*name)
            self._by_id.pop(name.key_id, None)
        self._committed |= {name: value for name, value in self._uncommitted.items() if name not in lost}
        self._unsent, self._uncommitted = [], {}

    def _forget_recent_subjects(self) -> None:
        if self._small_tables_left:
            self._small_tables_left -= 1
        elif self._recent_hits < len(self._recent_subjects) // 2:
            self._small_tables_left = _SMALL_TABLES_IN_A_ROW
        self._recent_subjects.clear()
        self._recent_hits = 0

    def _runs_of_nonces(self) -> Iterator[Iterator[bytes]]:
        """Yields runs of nonces. After each run, the current subject gets a fresh key for its next record."""
        nonces, chance = iter(random_bytes(NONCE_BYTES), None), SystemRandom()
        while True:
            yield islice(nonces, 1 + int(chance.expovariate(RENEWAL_CHANCE)))
            for pseudonym_of in self._wrappings.pseudonymizers:
                self._by_pseudonym.pop(pseudonym_of(self._latest_subject), None)
            self._recent_subjects.pop(self._latest_subject, None)

    def _settle(self, *, has_read_written: bool) -> None:
        """Raises unless every key that has been read is open, or is under a newer wrapping."""
        wrappings = self._wrappings
        if not self._is_running:
            wrappings.start()
        for opened in wrappings.settle():
            self._take(*opened)
        for pseudonym, key_id in wrappings.take_newer() if self._is_running else ():
            self._is_rewrapped |= self._by_pseudonym.get(pseudonym, b"").startswith(key_id)
            if self._decrypts and key_id not in self._by_id:
                self._newer_ids.add(key_id)
        if not wrappings.opens_everything:
            if has_read_written:
                raise wrappings.refusal()
            self.take(self._log.written())  # What opens a key may lie behind an open transaction.
            self._settle(has_read_written=True)

    def _outdated(self) -> ServiceRefused:
        return ServiceRefused(
            f"topic {self.topic} has moved to a new wrapping; give this worker the new "
            "TAILRACE_WRAPPING_SECRET or TAILRACE_WRAPPING_KEY, and its own as the previous one"
        )

    def _earlier_key(self, subject: str) -> bytes | None:
        """The subject's key from under another wrapping, where it had another pseudonym."""
        pseudonymizers = self._wrappings.pseudonymizers
        for pseudonym_of in reversed(pseudonymizers) if len(pseudonymizers) > 1 else ():
            if stored := self._by_pseudonym.get(pseudonym_of(subject)):
                return stored
        return None

    def _make_key(self, pseudonym: bytes) -> bytes:
        if self._is_rewrapped or not (current := self._wrappings.current):
            raise self._outdated()
        stored = self._by_pseudonym[pseudonym] = self._new_id_and_key()
        key_id, encryption_key = stored[:KEY_ID_BYTES], stored[KEY_ID_BYTES:]
        if self._decrypts:
            self._by_id[key_id] = encryption_key
        self._unsent.append(message := current.wrap(pseudonym, key_id, encryption_key))
        self._uncommitted[message[0]] = message[1]
        return stored

    def _take(self, name: KeyName, encryption_key: bytes | None) -> None:
        if self._decrypts:
            self._by_id[name.key_id] = encryption_key
        if encryption_key is None:
            self._drop(*name)
        elif self._encrypts:
            stored = name.key_id + encryption_key
            if self._by_pseudonym.get(name.pseudonym, stored) != stored:
                self._recent_subjects.clear()
            self._by_pseudonym[name.pseudonym] = stored

    def _drop(self, pseudonym: bytes, key_id: bytes) -> None:
        self._recent_ids.pop(key_id, None)
        if self._by_pseudonym.get(pseudonym, b"").startswith(key_id):
            del self._by_pseudonym[pseudonym]
            self._recent_subjects.clear()
