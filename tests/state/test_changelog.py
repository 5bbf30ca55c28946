"""The local store, and the messages that keep it."""

import random
from base64 import b64decode
from itertools import count

import pytest

from tests.state.support import LoggedStream, Stream
from worker.state import changelog
from worker.state.pages import PagedTable, as_lines, short_key
from worker.state.sealing import Sealer, UnreadableState

ALL_STEPS = """
steps:
- dedupe: {by: [_kafka.key, id], within: 10s}
- previous: {by: _kafka.key, fields: [x], into: before, within: 1m}
- aggregate: {by: {k: _kafka.key}, every: 1m, late: drop, fields: {n: count(*), rise: sum(x - before.x)}}
"""


def readings(seconds, rng):
    return [
        (second, {"id": rng.randrange(30), "x": rng.randrange(99)}, f"k{rng.randrange(20)}")
        for second in seconds
        for _ in range(20)
    ]


def test_the_table_holds_what_a_dictionary_holds():
    rng, table, model = random.Random(1), PagedTable(), {}
    for _ in range(40):
        keys = [short_key(rng.randbytes(rng.randrange(2)) + b"%d" % rng.randrange(500)) for _ in range(100)]
        entries = {
            key: [rng.randrange(-2, 256), bytes(rng.choices(b"\xff\xfe\1\2", k=5)) + keys[0]] for key in keys
        }
        table.put_lines(as_lines(entries))
        model |= entries
    for page in range(len(table.pages)):
        table.expire(page, 100)
    live = {key: value for key, value in model.items() if value[0] > 100}
    assert {key: table.get(key) for key in model} == dict.fromkeys(model) | live
    assert (table.sorted_keys(), table.entries, table.size) == (sorted(live), len(live), len(as_lines(live)))


@pytest.mark.parametrize("secret", [None, b"secret"])
def test_a_restart_at_any_time_changes_no_result(secret, monkeypatch):
    monkeypatch.setattr(changelog, "SWEPT_BYTES", 500)  # So that a sweep takes several transactions.
    rng, steady, restarted = random.Random(2), Stream(ALL_STEPS), LoggedStream(ALL_STEPS, secret, 700)
    for second in range(200):
        messages = readings([second], rng)[: rng.randrange(1, 20)] + [(second, None, "k3")] * (
            second % 9 == 0
        )
        steady.send(*messages)
        restarted.send(*messages)
        if rng.random() < 0.1:
            restarted.restart()
    assert len(steady.values()) == 60
    assert restarted.messages == steady.messages
    values = [value for messages in restarted.written for _, value in messages if value]
    assert max(map(len, values)) <= 700
    assert any(b"k3" in value for value in values if b"\nk3" in value) == (secret is None)


def test_the_topic_and_the_memory_stay_flat_with_few_messages_for_each_transaction():
    stream, sizes, ids = LoggedStream("steps:\n- dedupe: {by: [_kafka.key, id], within: 10s}"), [], count()
    for second in range(300):
        stream.send(*[(second, {"id": next(ids)}) for _ in range(20)])
        sizes.append((sum(map(len, stream.topic.values())), stream.store.shards[0].size))
    for early, late in zip(zip(*sizes[:100], strict=True), zip(*sizes[200:], strict=True), strict=True):
        assert max(late) < 1.2 * max(early)
    assert max(sum(value is not None for _, value in messages) for messages in stream.written) == 2
    assert len({key for messages in stream.written for key, _ in messages}) < 30
    for second in (400, 400):
        stream.send((second, {"id": None}))
    assert list(stream.topic) == [b"0"]


def test_what_is_stored_never_changes():
    stream = LoggedStream(ALL_STEPS).send(
        (1, {"id": "a", "x": 1.50}, "k"), (2, f'{{"id":"{"é" * 30}","x":2.50}}', "k")
    )
    assert stream.topic == {
        b"0/0": b64decode(
            "AACTk6xiM2VlZGU4MmE2MTKSzxAAAAAAAAAAzxAAAAAAAAAAxDz/WyJhIl0Ka/6VzwAAAXSHVhnoAMDAkP+AUExZQWRI"
            "bmJ3UktXeU15Nnd2d07+lc8AAAF0h1Yd0ADAwJCTrDJjNzMwOWZhNDRmY5LPEAAAAAAAAADPEAAAAAAAAADEGP8Ka/6V"
            "zwAAAXSHVh3QAMDAkcQEMi41MJOsNDEwMDM3NGEwZGVjks8AAAF0h1cAYM8AAAF0h1YWAMQX/wpr/pWRoWv+ApICyz/w"
            "AAAAAAAAwMA="
        ),
        b"0": b64decode(
            "AIalZ3JvdXChZ6d2ZXJzaW9uAa9wYXJ0aXRpb25fY291bnQBp29mZnNldHOBkqJpbgAHpXNsb3RzAaVzdGVwc4OsYjNl"
            "ZWRlODJhNjEyhaVsYWJlbK9zdGVwIDEgKGRlZHVwZSmlY2xvY2uHpXRpbWVzgZKiaW4AzwAAAXSHVh3QpWZsb29y0/AA"
            "AAAAAAAApmNsb3NlZJLT8AAAAAAAAADT8AAAAAAAAACqbGFzdF9ncm91cMCmbGF0ZXN0zwAAAXSHVh3Qp2RlbGV0ZXMA"
            "p3NjaGVtYXOQrnN1YmplY3RfZmllbGRzkKdlbnRyaWVzAqhzd2VwdF9hdM8AAAF0h1Yd0KwyYzczMDlmYTQ0ZmOFpWxh"
            "YmVssXN0ZXAgMiAocHJldmlvdXMppWNsb2Nrh6V0aW1lc4GSomluAM8AAAF0h1Yd0KVmbG9vctPwAAAAAAAAAKZjbG9z"
            "ZWSS0/AAAAAAAAAA0/AAAAAAAAAAqmxhc3RfZ3JvdXDApmxhdGVzdM8AAAF0h1Yd0KdkZWxldGVzAKdzY2hlbWFzkK5z"
            "dWJqZWN0X2ZpZWxkc5CnZW50cmllcwGoc3dlcHRfYXTPAAABdIdWHdCsNDEwMDM3NGEwZGVjhaVsYWJlbLJzdGVwIDMg"
            "KGFnZ3JlZ2F0ZSmlY2xvY2uHpXRpbWVzgZKiaW4AzwAAAXSHVh3QpWZsb29y0/AAAAAAAAAApmNsb3NlZJLT8AAAAAAA"
            "AADT8AAAAAAAAACqbGFzdF9ncm91cMCmbGF0ZXN00/AAAAAAAAAAp2RlbGV0ZXMAp3NjaGVtYXOQrnN1YmplY3RfZmll"
            "bGRzkKdlbnRyaWVzAahzd2VwdF9hdM8AAAF0h1Yd0A=="
        ),
    }


def test_an_encrypted_message_opens_under_its_secret_and_key_alone():
    stored = bytes.fromhex("017fccf081221e3c30f8f9d8e16a46efdf7743f40b8502c1f93224b51459b3529e2c")
    assert Sealer(b"today", [b"secret"]).open(b"0/1", stored) == (b"plain", False)
    assert Sealer(b"secret").open(b"0/1", stored) == (b"plain", True)
    for sealer, key in ((Sealer(b"today"), b"0/1"), (Sealer(None), b"0/1"), (Sealer(b"secret"), b"0/2")):
        with pytest.raises(UnreadableState):
            sealer.open(key, stored)
