"""Checks whether an optional library is installed, and names the pip extra that installs it."""

from importlib.util import find_spec


def missing_extra(module: str, extra: str) -> str | None:
    """What to tell the user if this top-level module is not installed: `needs …; install it with …`."""
    if find_spec(module):
        return None
    return f"needs the extra {extra}; install it with: pip install 'tailrace[{extra}]'"
