"""What one record may spend over all the expressions that are evaluated for it."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

from worker.sql.errors import ExpressionError

# In characters. Lambdas, and rules over arrays, multiply sizes that are each within their own limit.
MAX_TOTAL = 64_000_000
# Seconds of processor time in regular expressions.
MAX_REGEX_SECONDS = 1.0
# Reading the clock costs more than a typical match, so searches are timed only beyond this many steps.
UNTIMED_STEPS = 20_000_000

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
        token = _active.set(self)
        try:
            return function(*arguments)
        finally:
            _active.reset(token)

    def spend(self, characters: int) -> None:
        self.spent += characters
        if self.spent > MAX_TOTAL:
            raise _too_much()

    def keep(self, characters: int) -> None:
        self.kept += characters
        if self.kept > MAX_TOTAL:
            raise _too_much()


def _too_much() -> ExpressionError:
    message = f"the expressions build more than {MAX_TOTAL:,} characters for one record"
    return ExpressionError("LIMIT_EXCEEDED", message)


_active: ContextVar[Budget | None] = ContextVar("budget", default=None)
active_budget = _active.get
