"""What a pipeline is given from outside: secrets, schema registries, lookup tables and encryption keys."""

from collections.abc import Container
from dataclasses import dataclass, field

from worker.encryption.keys import KeySource, ThrowawayKeys
from worker.planning.topic_directory import TopicDirectory
from worker.schemas.registry import Registry
from worker.schemas.tags import TaggedField
from worker.tables.table import Tables


@dataclass(frozen=True)
class Services:
    hash_secret: bytes | None = field(default=None, repr=False)
    # The output topics that the broker says are compacted. What the pipeline file states comes first.
    compacted: Container[str] = frozenset()
    registry: Registry | None = None
    tables: Tables | None = None
    keys: KeySource = field(default_factory=lambda: ThrowawayKeys().source)
    output_registry: Registry | None = None  # Unless the outputs share `registry`.
    previous_secrets: tuple[bytes, ...] = field(default=(), repr=False)
    # Today's secret and the previous ones. A copy that runs under a previous secret keeps them all.
    known_secrets: tuple[bytes, ...] = field(default=(), repr=False)
    topics: TopicDirectory = field(default_factory=TopicDirectory)  # For the outputs that compute theirs.
    # The fields of one input schema that the steps select by their tags. None leaves them to the engine.
    tagged: tuple[TaggedField, ...] | None = None

    def __post_init__(self) -> None:
        secrets = filter(None, (self.hash_secret, *self.previous_secrets, *self.known_secrets))
        object.__setattr__(self, "known_secrets", tuple(dict.fromkeys(secrets)))
