"""What Avro needs of a schema registry."""

from typing import Protocol


class Registry(Protocol):
    """Handed in by the runtime."""
