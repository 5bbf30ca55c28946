"""How keys and pseudonyms pass from one wrapping to the next, with the key topic in memory."""

import pytest

from tests.encryption.support import MemoryLog, ring
from tests.encryption.test_layouts import MARKER, NAME, STORED, WRAPPED
from tests.offline import SECRET, step
from worker.config.settings import Settings
from worker.config.wrapping import wrappings_for
from worker.encryption.key_messages import ServiceSecret, Wrapping, key_name
from worker.encryption.key_service import KeyService
from worker.encryption.wrappings import Wrappings
from worker.records.errors import ServiceRefused, ServiceUnavailable, SettingsError

NEW, NEWER = b"the-second-wrapping-secret", b"the-third-wrapping-secret"
RELEASED = (NAME.encode(), WRAPPED)
# The key of RELEASED under NEW, and what NEW inherits.
REWRAPPED = (
    NAME.encode(),
    bytes.fromhex(
        "01d94335069b31c589ad2dd208787b5c425d99eb3ade557e17eb1b3184c86e83728c69"
        "cda827e234a8095953fdb402c8b790478c73d148cf24cd64ac39a2cc4cf4580a01ad"
    ),
)
INHERITED = (
    b"pseudonyms/d94335069b31c589/ae701c6b2b554db2",
    bytes.fromhex(
        "01d94335069b31c5890ca2d41d30862aa470d4472497fe91f7de31f6cdcc6cb5824a2b"
        "a138b3e78838e9c0f9df868d436efe4fe75a038a22dd6cf514ea01f2fc1b14263ea2"
    ),
)


class Reversing(KeyService):
    def __init__(self):
        super().__init__("hcvault://transit/k")
        self.is_down, self.calls = False, 0

    def check(self):
        self.calls += 1
        if self.is_down:
            raise self._unavailable("down")

    def encrypt(self, secret):
        self.check()
        return secret[::-1]

    decrypt = encrypt


def opened(messages, current, previous=None):
    wrappings = Wrappings("keys", current, previous)
    for message in messages:
        wrappings.read(*message)
    wrappings.start()
    wrappings.settle()
    return wrappings


def refreshed(keys):
    keys.expire()
    keys.refresh()
    return keys


@pytest.mark.parametrize("messages", [[RELEASED, INHERITED, REWRAPPED], [REWRAPPED, INHERITED]])
def test_a_released_key_serves_its_subject_under_the_new_secret_alone_until_it_is_destroyed(messages):
    keys = refreshed(ring(log := MemoryLog(messages), NEW))
    for text, value in STORED.items():
        decrypt = "field_decryptor: {fields: a, keys: keys}"
        assert step(decrypt, {"a": text}, keys=lambda use: keys) == f'{{"a":{value}}}'
    key_id = key_name(NAME.encode()).key_id
    assert (keys.of_subject("42")[0], keys.unsent()) == (key_id, [])
    log.messages.append((NAME.encode(), MARKER))
    assert refreshed(keys).with_id(key_id) is None


def test_pseudonyms_outlive_two_changes():
    inherited = opened([INHERITED, REWRAPPED], NEWER, NEW).missing_messages()
    pseudonyms = {pseudonym_of("42") for pseudonym_of in opened(inherited, NEWER).pseudonymizers}
    assert pseudonyms == {Wrapping(secret).pseudonym("42") for secret in (SECRET, NEW, NEWER)}
    assert opened(inherited, NEWER).missing_messages() == []


def test_the_layout_of_a_services_secret():
    message = (b"secret/ae701c6b2b554db2", b"\3" + MARKER[1:] + b"hcvault://transit/k\n" + SECRET[::-1])
    assert ServiceSecret(MARKER[1:], "hcvault://transit/k", SECRET[::-1]).message() == message
    for messages in ([message, RELEASED], [RELEASED, message]):  # Partitions come in any order.
        keys = refreshed(ring(MemoryLog(messages), service := Reversing()))
        assert keys.with_id(key_name(NAME.encode()).key_id)
        assert service.calls == 1


def test_a_key_that_arrives_while_the_service_is_down_is_not_lost():
    keys = refreshed(ring(log := MemoryLog(), service := Reversing()))
    log.messages += [ServiceSecret(MARKER[1:], service.url, SECRET[::-1]).message(), RELEASED]
    service.is_down = True
    with pytest.raises(ServiceUnavailable):
        refreshed(keys)
    service.is_down = False
    assert refreshed(keys).with_id(key_name(NAME.encode()).key_id)


def test_a_worker_without_the_new_secret_lasts_through_the_rollout_but_not_the_rewrap():
    old = refreshed(ring(log := MemoryLog([RELEASED])))
    new = refreshed(ring(MemoryLog([RELEASED]), NEW, SECRET))
    key_id = new.of_subject("7")[0]
    log.messages += [INHERITED, *new.unsent()]
    assert refreshed(old).of_subject("8")
    with pytest.raises(ServiceRefused, match="moved to a new wrapping"):
        old.with_id(key_id)
    log.messages.append(REWRAPPED)
    assert refreshed(old).of_subject("42")
    with pytest.raises(ServiceRefused, match="moved to a new wrapping"):
        old.of_subject("9")


@pytest.mark.parametrize(
    ("messages", "secret"),
    [([RELEASED, INHERITED], NEW), ([INHERITED, REWRAPPED], SECRET), ([INHERITED], NEWER)],
)
def test_a_worker_does_not_start_without_a_wrapping_that_the_topic_needs(messages, secret):
    with pytest.raises(ServiceRefused, match="does not open the keys"):
        ring(MemoryLog(messages), secret).refresh()


@pytest.mark.parametrize(
    ("given", "problem"),
    [
        ({"wrapping_key": "CANARY-a-secret"}, "names no key"),
        ({"wrapping_key": "aws-kms://alias/CANARY"}, "names no key"),
        ({"wrapping_key": "hcvault://transit/k"}, "VAULT_ADDR is not set"),
        ({"wrapping_key": "hcvault://transit/k", "wrapping_secret": "CANARY"}, "are both set"),
        (
            {"wrapping_secret": NEW, "previous_wrapping_secret": "CANARY"},
            "PREVIOUS_WRAPPING_SECRET is too short",
        ),
    ],
)
def test_wrong_settings_are_refused_and_not_repeated(given, problem, monkeypatch):
    monkeypatch.delenv("VAULT_ADDR", raising=False)
    with pytest.raises(SettingsError, match=problem) as refusal:
        wrappings_for(Settings(**given), "keys")
    assert "CANARY" not in str(refusal.value)
