from concurrent.futures import ThreadPoolExecutor

import pytest

import worker
from worker.sql.budget import MAX_REGEX_SECONDS, Budget, active_budget
from worker.sql.expression import Expression


def test_evaluations_within_one_budget_add_up():
    padded, budget = Expression("lpad(a, 15000000, 'x')"), Budget()
    for _ in range(4):
        budget.run(padded.evaluate, "a")
    with pytest.raises(worker.ExpressionError, match="for one record"):
        budget.run(padded.evaluate, "a")
    assert len(Budget().run(padded.evaluate, "a")) == len(padded.evaluate("a")) == 15_000_000


def test_searches_too_short_to_time_are_timed_once_they_add_up():
    search, budget = Expression("s RLIKE 'a*a*b'"), Budget()
    budget.regex_seconds = MAX_REGEX_SECONDS
    assert budget.run(search.evaluate, "aaaa") is False
    with pytest.raises(worker.ExpressionError, match="on one record"):
        [budget.run(search.evaluate, "aaaa") for _ in range(100_000)]


def test_a_budget_is_active_only_within_its_run_and_on_its_thread():
    outer, inner = Budget(), Budget()

    def look():
        with pytest.raises(ZeroDivisionError):
            inner.run(lambda: 1 / 0)
        with ThreadPoolExecutor() as elsewhere:
            return inner.run(active_budget), active_budget(), elsewhere.submit(active_budget).result()

    assert outer.run(look) == (inner, outer, None)
    assert active_budget() is None


def test_an_ordinary_expression_needs_no_budget():
    assert not Expression("concat(upper(a), round(b * 100))").spends
