"""Opens the messages of one key topic, under today's wrapping and the previous one.

A key service wraps one random secret, which lies in the topic and then serves as a wrapping secret does.
A key's message keeps its name for good, so that compaction replaces it. That name holds a pseudonym from the
wrapping under which the key was made, so each wrapping inherits the pseudonym keys of those before it.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeAlias

from worker.encryption.key_messages import (
    KEY_BYTES,
    KeyName,
    ServiceSecret,
    UnreadableKey,
    Wrapping,
    check_of,
    inheritance_checks,
    is_destroyed,
    key_name,
    pseudonymizer,
    service_secret,
)
from worker.encryption.key_service import KeyService
from worker.records.errors import ServiceRefused, ServiceUnavailable

Wrapper: TypeAlias = bytes | KeyService
# An encryption key and its name. None is a destroyed key.
OpenedKey: TypeAlias = tuple[KeyName, bytes | None]


class Wrappings:
    """Give it each message with `read`, in the topic's order, and call `settle` at the topic's end.

    A wrapping goes by its check, the eight bytes that each of its messages shows.
    """

    def __init__(self, topic: str, current: Wrapper, previous: Wrapper | None = None) -> None:
        self.topic = topic
        self.current: Wrapping | None = None  # Under a service, None until the topic has a secret for it.
        # The functions that give a subject's pseudonyms, one for each wrapping that keys were made under.
        self.pseudonymizers: list[Callable[[str], bytes]] = []
        self._wrapper = current
        self._services = {given.url: given for given in (previous, current) if isinstance(given, KeyService)}
        self._opened: dict[bytes, Wrapping] = {}
        self._pseudonym_keys: dict[bytes, bytes] = {}  # By the check of the wrapping that each came from.
        self._service_secrets: dict[bytes, ServiceSecret] = {}
        self._asked: set[bytes] = set()
        self._checked: set[str] = set()
        self._inheritances: dict[tuple[bytes, bytes], tuple[bytes, bytes]] = {}  # By heir and origin.
        self._unreadable: dict[bytes | None, bytes] = {}
        # Until a message shows that the topic is ours: the markers and secrets of other wrappings.
        self._foreign: set[bytes | None] | None = set()
        if isinstance(previous, bytes):
            self._add(Wrapping(previous))
        if isinstance(current, bytes):
            self.current = self._add(Wrapping(current))

    def read(self, message_key: bytes | None, value: bytes | None) -> OpenedKey | None:
        """Returns the key in a message. None if it holds none, or must wait for `settle`."""
        if self._unreadable or self._foreign:
            self._unreadable.pop(message_key, None)
            (self._foreign or set()).discard(message_key)
        name = key_name(message_key)
        if value is None:
            return name and (name, None)
        try:
            if not (name and message_key):
                self._note(message_key or b"", value)
                return None
            wrapping = self._opened.get(check := check_of(value)) or self._try_to_open(check)
            if self._foreign is not None:
                self._note_owner(message_key, is_ours=wrapping is not None)
            if wrapping:
                return name, wrapping.unwrap(message_key, value)
            if is_destroyed(value):
                return name, None
        except UnreadableKey:
            pass
        self._unreadable[message_key] = value  # A tombstone may follow, or the key under another wrapping.
        return None

    def start(self) -> None:
        """Opens each service's first secret, or else checks its key. Call it before the first `settle`."""
        for url, service in self._services.items():
            checks = (check for check, secret in self._service_secrets.items() if secret.url == url)
            if not (first := next(checks, None)):
                if url not in self._checked:
                    service.check()
                    self._checked.add(url)
                continue
            wrapping = self._open(first)
            if service is self._wrapper:
                self.current = wrapping

    def settle(self) -> list[OpenedKey]:
        """Returns the keys that came ahead of their secret, or while its service was down."""
        for check in set(map(check_of, self._unreadable.values())):
            self._open(check)
        waiting = [message for message in self._unreadable.items() if check_of(message[1]) in self._opened]
        opened = [found for message in waiting if (found := self.read(*message))]
        for (heir, origin), message in self._inheritances.items():
            if origin not in self._pseudonym_keys and heir in self._opened:
                try:
                    self._add_pseudonym_key(origin, self._opened[heir].unwrap(*message) or b"")
                except UnreadableKey:
                    raise self.refusal() from None
        return opened

    @property
    def opens_everything(self) -> bool:
        return not (self._unreadable or self._foreign)

    def refusal(self) -> ServiceRefused:
        is_secret = isinstance(self._wrapper, bytes)
        checks = set(map(check_of, self._unreadable.values())) or self._service_secrets.keys()
        urls = sorted({secret.url for check, secret in self._service_secrets.items() if check in checks})
        under = f"the key {' or '.join(urls)}" if urls else "the secret that they were written under"
        return ServiceRefused(
            f"TAILRACE_WRAPPING_{'SECRET' if is_secret else 'KEY'} does not open the keys in topic "
            f"{self.topic}; give {under}, as today's or as TAILRACE_PREVIOUS_WRAPPING_"
            f"{'KEY' if urls else 'SECRET'}, and write nothing else to that topic"
        )

    def take_newer(self) -> list[KeyName]:
        """Stops waiting for the keys under a wrapping that has followed ours, and returns their names."""
        heirs = {heir for heir, origin in self._inheritances if origin in self._opened} - self._opened.keys()
        newer = [message_key for message_key, value in self._unreadable.items() if check_of(value) in heirs]
        for message_key in newer:
            del self._unreadable[message_key]
        return [*filter(None, map(key_name, newer))]

    def is_current(self, check: bytes) -> bool:
        """Whether today's secret or key opens the wrapping. Workers that start together may each make one."""
        if isinstance(self._wrapper, bytes):
            return self.current is not None and check == self.current.check
        return check in self._service_secrets and self._service_secrets[check].url == self._wrapper.url

    def unwrap(self, message_key: bytes, value: bytes) -> bytes | None:
        """Opens again a key that `read` or `settle` has returned."""
        return self._opened[check_of(value)].unwrap(message_key, value)

    @property
    def is_prepared(self) -> bool:
        return self.current is not None and not self.missing_messages()

    def missing_messages(self) -> list[tuple[bytes, bytes]]:
        """What the topic needs before a key goes under today's wrapping. Write it, read on, and ask again."""
        if not (current := self.current):
            return [self._secret_message(os.urandom(KEY_BYTES))]
        return [
            current.inherit(origin, pseudonym_key)
            for origin, pseudonym_key in self._pseudonym_keys.items()
            if origin != current.check and (current.check, origin) not in self._inheritances
        ]

    def renewed_secrets(self) -> Iterator[tuple[bytes, bytes]]:
        """The messages of today's service's secrets, encrypted again under its key's latest version."""
        for check in filter(self.is_current, list(self._service_secrets)):
            if wrapping := self._open(check):
                yield self._secret_message(wrapping.secret)

    def _secret_message(self, secret: bytes) -> tuple[bytes, bytes]:
        service = self._wrapper
        assert isinstance(service, KeyService)
        return ServiceSecret(Wrapping(secret).check, service.url, service.encrypt(secret)).message()

    def _note(self, message_key: bytes, value: bytes) -> None:
        """Takes a message that holds no subject's key. Raises UnreadableKey."""
        if checks := inheritance_checks(message_key):
            self._inheritances[checks] = message_key, value
            self._note_owner(message_key, is_ours=any(check in self._opened for check in checks))
        else:
            secret = service_secret(message_key, value)
            self._service_secrets[secret.check] = secret
            self._asked.discard(secret.check)
            self._note_owner(message_key, is_ours=secret.url in self._services)

    def _note_owner(self, message_key: bytes, *, is_ours: bool) -> None:
        if is_ours:
            self._foreign = None
        elif self._foreign is not None:
            self._foreign.add(message_key)

    def _try_to_open(self, check: bytes) -> Wrapping | None:
        """Never raises, since the messages that were fetched with this one would be lost."""
        if check not in self._asked:
            self._asked.add(check)
            with suppress(ServiceUnavailable, ServiceRefused):
                return self._open(check)
        return None

    def _open(self, check: bytes) -> Wrapping | None:
        secret = self._service_secrets.get(check)
        if check not in self._opened and secret and (service := self._services.get(secret.url)):
            wrapping = Wrapping(service.decrypt(secret.ciphertext))
            if wrapping.check != check:
                raise self.refusal()
            self._add(wrapping)
            self._foreign = None
        return self._opened.get(check)

    def _add(self, wrapping: Wrapping) -> Wrapping:
        self._opened[wrapping.check] = wrapping
        self._add_pseudonym_key(wrapping.check, wrapping.pseudonym_key)
        return wrapping

    def _add_pseudonym_key(self, origin: bytes, pseudonym_key: bytes) -> None:
        if origin not in self._pseudonym_keys:
            self._pseudonym_keys[origin] = pseudonym_key
            self.pseudonymizers.append(pseudonymizer(pseudonym_key))
