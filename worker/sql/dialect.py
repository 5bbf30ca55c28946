"""The settings of a pipeline that change what an expression means."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Dialect:
    case_sensitive: bool = False
    timezone: str = "UTC"
    hash_secret: bytes | None = field(default=None, repr=False)
