"""A header whose name differs from a rule's only in separators does not slip past that rule."""

import pytest

from tests.offline import batch, engine

HEADERS = [("user-id", b"u7"), ("userId", b"u7"), ("user_ids", b"2")]


@pytest.mark.parametrize(("rule", "left"), [("remove", HEADERS[2:]), ("keep", None)])
def test_remove_takes_the_other_spellings_and_keep_does_not(rule, left):
    outcome = engine(f"headers: {{{rule}: [user_id]}}").process(batch([{}], headers=[HEADERS]))
    assert list(outcome.emitted[0].headers) == [left]
