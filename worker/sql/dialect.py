"""The settings of a pipeline that change what an expression means."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Dialect:
    case_sensitive: bool = False
    timezone: str = "UTC"
    hash_secret: bytes | None = field(default=None, repr=False)
    # What fills `${VAR}` in a literal. With None it is left out, as Spark leaves it out.
    variables: Mapping[str, str] | None = field(default=None, repr=False, hash=False)
    # Today's hash secret and the previous ones, by their fingerprints.
    secrets: Mapping[str, bytes] = field(default_factory=dict, repr=False, hash=False)
    # Whether a text that the expression gives is only hashed, and so spells a recoded date as a hash would.
    feeds_digest: bool = False
