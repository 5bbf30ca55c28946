import pytest

from tests.offline import batch, engine, mistakes
from worker.authoring.comparison import more_exposed
from worker.authoring.explained_fields import explained_fields

GIVEN = [("all", b"1"), ("trace", b"2"), ("kind", b"old")]


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("{keep: all}", GIVEN),
        ("{keep: all, set: {kind: type}}", [*GIVEN[:2], ("kind", b"new")]),
        ("{keep: [all]}", GIVEN[:1]),
        ("{keep: trace}", GIVEN[1:2]),
    ],
)
def test_all_is_every_header_unless_it_is_in_a_list(rule, expected):
    [emitted] = engine(f"headers: {rule}").process(batch([{"type": "new"}], headers=[GIVEN])).emitted
    assert emitted.headers == [expected]


def test_to_remove_all_is_refused_since_it_would_keep_them():
    assert "write headers: drop" in mistakes("headers: {remove: all}")[0]


def test_explain_says_that_they_leave():
    new, old = (engine(f"headers: {{keep: {kept}}}").plan for kept in ("all", "[trace]"))
    assert ("the headers", "kept", "") in explained_fields(new.branches[0], None)
    assert more_exposed(new, old, None) == ["out: the headers leave now"]
