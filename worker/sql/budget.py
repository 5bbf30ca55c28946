"""What one record may spend over all the expressions that are evaluated for it."""

import threading
from collections.abc import Callable
from typing import Any, Final, TypeVar

from worker.sql.errors import ExpressionError

# In characters. Lambdas, and rules over arrays, multiply sizes that are each within their own limit.
MAX_TOTAL: Final = 64_000_000
# Seconds of processor time in regular expressions.
MAX_REGEX_SECONDS = 1.0
# Reading the clock costs more than a typical match, so searches are timed only beyond this many steps.
UNTIMED_STEPS: Final = 20_000_000

T = TypeVar("T")


class Budget:
    """Functions charge the budget whose `run` they are called within, which `active_budget` gives them."""

    __slots__ = ("kept", "like_steps", "regex_seconds", "spent", "untimed_steps")

    def __init__(self) -> None:
        self.spent = 0  # All that was built, also along the way.
        self.kept = 0  # The results, which the record may still hold.
        self.regex_seconds = 0.0
        self.untimed_steps = 0.0
        self.like_steps = 0

    def run(self, function: Callable[..., T], *arguments: Any) -> T:
        return self.run_with(function, list(arguments))

    def run_with(self, function: Callable[..., T], arguments: list[Any]) -> T:
        running = _running()
        outer, running.budget = running.budget, self
        try:
            return call(function, arguments)
        finally:
            running.budget = outer

    def spend(self, characters: int) -> None:
        self.spent += characters
        if self.spent > MAX_TOTAL:
            raise _too_much()

    def keep(self, characters: int) -> None:
        self.kept += characters
        if self.kept > MAX_TOTAL:
            raise _too_much()


def call(function: Callable[..., T], arguments: list[Any]) -> T:
    """Compiled, `*arguments` costs more than most functions do."""
    if len(arguments) == 1:
        return function(arguments[0])
    return function(arguments[0], arguments[1]) if len(arguments) == 2 else function(*arguments)


def _too_much() -> ExpressionError:
    message = f"the expressions build more than {MAX_TOTAL:,} characters for one record"
    return ExpressionError("LIMIT_EXCEEDED", message)


class _Running:
    """Whose `run` a thread is in. It is quicker to set than a context variable."""

    def __init__(self) -> None:
        self.budget: Budget | None = None


_of_thread: Final = threading.local()


def _running() -> _Running:
    try:
        running: _Running = _of_thread.running
    except AttributeError:
        running = _of_thread.running = _Running()
    return running


def active_budget() -> Budget | None:
    return _running().budget
