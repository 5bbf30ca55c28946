"""A header whose name differs from a rule's only in separators does not slip past that rule."""

import pytest

from tests.offline import batch, engine

HEADERS = [("user-id", b"u7"), ("userId", b"u7"), ("user_ids", b"2")]


@pytest.mark.parametrize(("rule", "left"), [("remove", HEADERS[2:]), ("keep", None)])
def test_remove_takes_the_other_spellings_and_keep_does_not(rule, left):
    outcome = engine(f"headers: {{{rule}: [user_id]}}").process(batch([{}], headers=[HEADERS]))
    assert list(outcome.emitted[0].headers) == [left]


@pytest.mark.parametrize(
    ("condition", "headers", "fails"),
    [
        ("_kafka.headers.user_id = 'u7'", HEADERS, True),
        ("_kafka.headers.user_id = 'u7'", [("User_ID", b"u7")], True),
        ("_kafka.headers.user_id = 'u7'", [("user_id", b"u8"), *HEADERS], False),
        ("_kafka.headers.user_id = 'u7'", [("trace", b"\xff")], False),
        ("_kafka.headers.`user_id` = 'u7'", HEADERS, False),
        ("'u8' IN (_kafka.headers.user_id, _kafka.headers.userId)", HEADERS[1:], False),
    ],
)
def test_a_delete_does_not_miss_its_header(condition, headers, fails):
    running = engine({"steps": [{"delete_record": {"condition": condition}}]})
    outcome = running.process(batch([{"n": 1}] * 2, headers=[headers] * 2))
    assert [failure.error for failure in outcome.failures][:1] == ["RULE_WOULD_MISS"] * fails
