"""Where a common case has a quicker way, it gives what the general way gives."""

import json

import pytest

import worker
from worker.sql.budget import Budget
from worker.sql.java.regex import compile_java


@pytest.mark.parametrize("pattern", [",", "[.]", r"\.", "ab", "é", r"\Q.|\E", "(?i)a", "[ab]", "a|b", "."])
@pytest.mark.parametrize("limit", [-1, 0, 1, 2, 9])
def test_splitting_at_plain_text_is_as_at_a_group_of_it(pattern, limit):
    record = json.dumps({"text": ",ab.|A,,é.ba,", "plain": pattern, "group": f"({pattern})"})
    plain, group = (worker.evaluate(f"split(text, {each}, {limit})", record) for each in ("plain", "group"))
    assert plain == group
    assert (len(json.loads(plain)) == 1) == (limit == 1)


@pytest.mark.parametrize(
    ("pattern", "searches"), [("@", False), ("[.]", False), (r"\.a", False), (".", True)]
)
def test_splitting_at_plain_text_takes_no_search(pattern, searches):
    budget = Budget()
    budget.run(compile_java(pattern).split, "jo@example.at")
    assert (budget.untimed_steps > 0) is searches


@pytest.mark.parametrize(
    ("text", "date"),
    [
        ("2020-04-08T23:59:59-05:00", "2020-04-08"),
        ("2020-04-08 anything", "2020-04-08"),
        ("2020-04-8 T", "2020-04-08"),
        ("2020-04-8\tT", None),
        ("2020-04-08x", None),
        ("2021-02-29T00:00", None),
        ("   2020-04 08", None),
    ],
)
def test_a_date_ignores_the_time_of_day_and_nothing_else(text, date):
    assert json.loads(worker.evaluate("try_cast(text AS DATE)", json.dumps({"text": text}))) == date
