"""What a process of `run` knows of its role. It imports little, since it is needed before the rest loads."""

import os
import signal

# In a member of `--workers`: its number and its socket's descriptor.
MEMBER_VARIABLE = "_TAILRACE_MEMBER"
STOPPED_EARLY = 128 + signal.SIGTERM


def member_number() -> int | None:
    """This process's number among those of `--workers`, or None if it is not one of them."""
    return int(variable.split()[0]) if (variable := os.environ.get(MEMBER_VARIABLE)) else None


def stopped_status(*, until_caught_up: bool) -> int:
    """The exit status of a `run` that is told to stop. A Job or a parent would take 0 for caught up."""
    return STOPPED_EARLY if until_caught_up or member_number() is not None else 0
