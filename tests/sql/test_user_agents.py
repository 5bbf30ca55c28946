import json

import pytest

import worker
from worker.sql.expression import Expression

IPHONE = (
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_4 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) "
    "Version/17.4 Mobile/15E148 Safari/604.1"
)
UNKNOWN = dict.fromkeys(["browser", "browser_version", "os", "device"])


@pytest.mark.parametrize(
    ("agent", "expected"),
    [
        (IPHONE, {"browser": "Mobile Safari", "browser_version": "17.4", "os": "iOS", "device": "iPhone"}),
        ("", UNKNOWN),
        (" " * 1000 + IPHONE, UNKNOWN),
        (None, None),
    ],
    ids=["known", "empty", "too long", "null"],
)
def test_what_it_gives(agent, expected):
    assert json.loads(worker.evaluate("parse_user_agent(a)", json.dumps({"a": agent}))) == expected


def test_without_its_extra_it_is_refused_at_load(monkeypatch):
    monkeypatch.setattr("worker.extras.find_spec", lambda _: None)
    with pytest.raises(worker.ExpressionError, match=r"pip install 'tailrace\[user-agents\]'"):
        Expression("parse_user_agent(a)")
