"""Which keys a worker uses, as its transactions end and the key topic moves on."""

from collections import Counter
from unittest.mock import Mock

import pytest

from tests.encryption.support import MemoryLog, ring
from tests.offline import SECRET
from worker.delivery.checkpoint import Checkpoint
from worker.delivery.encryption_keys import LiveKeys
from worker.encryption.key_messages import Wrapping
from worker.engine.batch import Emitted, Outcome
from worker.records.errors import RecordError, ServiceRefused, ServiceUnavailable

RESULT = Outcome([Emitted("out", [0], [None], [b"{}"], [None], [0])], [], [], 1)


class NotingSink:
    def __init__(self):
        self.calls = []

    def send(self, emitted, partitions=None):
        self.calls.append(emitted.topic)

    def __getattr__(self, name):
        return lambda *_: self.calls.append(name)


def wired():
    keys, live, sink = ring(MemoryLog()), LiveKeys(), NotingSink()
    live.followed.append((keys, None))
    return keys, Checkpoint(Mock(), sink, [live]), sink


def made(subject="7", secret=SECRET):
    """Another worker's key: its id and its message."""
    keys = ring(MemoryLog(), secret)
    return keys.of_subject(subject)[0], keys.unsent()[0]


def test_a_key_is_sent_once_and_ahead_of_its_first_use():
    keys, checkpoint, sink = wired()
    for _ in range(2):
        keys.of_subject("7")
        checkpoint.send(RESULT)
        checkpoint.commit({}, None)
    assert sink.calls == ["keys", "barrier", "out", "commit", "out", "commit"]


@pytest.mark.parametrize("end", [Checkpoint.abort, Checkpoint.reopen])
def test_a_key_is_forgotten_unless_its_transaction_commits(end):
    keys, checkpoint, _ = wired()
    kept = keys.of_subject("6")[0]
    checkpoint.send(RESULT)
    checkpoint.commit({}, None)
    lost = keys.of_subject("7")[0]
    checkpoint.send(RESULT)
    end(checkpoint)
    assert keys.of_subject("6")[0] == kept
    assert keys.of_subject("7")[0] != lost
    assert len(keys.unsent()) == 1


def test_a_key_that_was_never_sent_does_not_outlive_a_commit():
    keys, checkpoint, _ = wired()
    unsent = keys.of_subject("7")[0]
    checkpoint.commit({}, None)
    assert keys.of_subject("7")[0] != unsent


@pytest.mark.parametrize("is_committed", [True, False])
def test_a_key_whose_commit_landed_is_used_again_once_it_is_read_back(is_committed):
    keys = ring(MemoryLog())
    key_id, [(name, value)] = keys.of_subject("7")[0], keys.unsent()
    keys.end_transaction(is_committed=is_committed)
    keys.take([(name, value)])
    assert (keys.of_subject("7")[0], keys.unsent()) == (key_id, [])
    keys.take([(name, Wrapping(SECRET).marker)])
    assert keys.with_id(key_id) is None


def test_both_keys_of_a_race_decrypt_and_both_can_be_destroyed():
    (first, one), (second, other) = made(), made()
    keys = ring(log := MemoryLog([one, other]))
    keys.refresh()
    assert keys.of_subject("7")[0] == second
    assert keys.with_id(first)
    assert keys.with_id(second)
    log.messages += [(name, Wrapping(SECRET).marker) for name, _ in (one, other)]
    keys.expire()
    keys.refresh()
    assert (keys.with_id(first), keys.with_id(second)) == (None, None)
    assert keys.of_subject("7")[0] not in (first, second)


def test_a_busy_subject_gets_fresh_keys_and_a_restarted_worker_goes_on_with_the_newest(monkeypatch):
    monkeypatch.setattr("worker.encryption.key_ring.RENEWAL_CHANCE", 1 / 100)
    keys, uses, nonces = ring(MemoryLog()), Counter(), set()
    for _ in range(10_000):
        for subject, values in ("busy", 9), ("quiet", 1):
            key_id = keys.of_subject(subject)[0]
            uses[key_id] += values
            nonces.update(keys.nonce() for _ in range(values))
    assert len(nonces) == 100_000
    assert max(uses.values()) < 64 * 100  # The same margin as between 2**26 and 2**32.

    newest, restarted = keys.of_subject("busy")[0], ring(MemoryLog(keys.unsent()))
    restarted.refresh()
    assert restarted.of_subject("busy")[0] == newest
    assert all(map(restarted.with_id, uses))


def test_a_key_that_is_not_read_yet_is_waited_for_and_an_unknown_one_fails():
    (key_id, message), keys = made(), ring(log := MemoryLog())
    keys.refresh()
    log.hidden.append(message)
    with pytest.raises(ServiceUnavailable):
        keys.with_id(key_id)
    log.messages, log.hidden = log.hidden, []
    assert keys.with_id(key_id)
    with pytest.raises(RecordError, match="UNKNOWN_KEY"):
        keys.with_id(bytes(12))


def test_what_the_secret_does_not_open_stops_the_worker_until_it_is_tombstoned():
    name, value = made()[1]
    for message in [
        made(secret=b"another")[1],
        (name, Wrapping(b"another").marker),
        (name, value[:-1]),
        (name, value[:10]),
        (made("8")[1][0], value),
        (b"customer", b"{}"),
    ]:
        with pytest.raises(ServiceRefused, match="WRAPPING_SECRET"):
            ring(MemoryLog([message])).refresh()
        ring(MemoryLog([message, (message[0], None)])).refresh()
