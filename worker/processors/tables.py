"""What lookups need of their tables."""

from typing import Protocol


class Tables(Protocol):
    """Handed in by the runtime."""
