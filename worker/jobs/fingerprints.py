"""Notices a changed hash secret, by keeping its fingerprint in the metadata of the group's commits."""

from worker.config.settings import Settings
from worker.config.spec import Pipeline
from worker.kafka.errors import CannotContinue
from worker.kafka.offsets import Commits
from worker.monitoring.logs import log
from worker.sql.secrets import fingerprint

# In a commit's metadata: the secret in use, and those before it that results were published under.
CURRENT, EARLIER = "secret", "earlier_secrets"


def stored(commits: Commits, name: str) -> set[str]:
    return {entry for commit in commits.values() for entry in commit.metadata.get(name, "").split()}


def as_metadata(current: set[str], earlier: set[str]) -> dict[str, str]:
    entries = {CURRENT: current, EARLIER: earlier - current}
    return {name: " ".join(sorted(fingerprints)) for name, fingerprints in entries.items() if fingerprints}


class SecretGuard:
    """Refuses to go on from commits that were made under another hash secret, which gave other digests.

    `metadata` is what this worker's own commits must carry.
    """

    def __init__(self, settings: Settings, pipeline: Pipeline, *, required: bool = True) -> None:
        secret = settings.secret(required=required and pipeline.needs_secret)
        self._pipeline = pipeline
        # Empty for a pipeline that uses no secret.
        self.ours = {fingerprint(secret)} if secret and pipeline.needs_secret else set()
        self.previous = set(map(fingerprint, settings.previous_secrets()))
        self.stated = set(map(fingerprint, settings.stated_secrets()))
        self.earlier: set[str] = set()
        self.is_confirmed = False
        self.metadata = as_metadata(self.ours, set())

    @property
    def missing(self) -> set[str]:
        """The secrets that results were published under, and that the settings lack."""
        return self.earlier - self.previous

    def check(self, commits: Commits) -> None:
        if not self.ours:
            return
        if stored(commits, CURRENT) - self.ours - self.previous:
            raise CannotContinue(
                f"group {self._pipeline.group} has published under another TAILRACE_HASH_SECRET, so digests "
                "would not match and erasures would miss. Restore that secret, or add it to "
                "TAILRACE_PREVIOUS_HASH_SECRETS. If it is lost, stop the workers and "
                f"go on without it with `tailrace offsets {self._pipeline.file} --accept-secret --yes`"
            )
        self.is_confirmed |= bool(stored(commits, CURRENT))
        known = set(self.missing)
        self.earlier |= (stored(commits, CURRENT) | stored(commits, EARLIER)) - self.ours
        if self.missing - known:
            log.warning(
                "results were published under a secret that TAILRACE_PREVIOUS_HASH_SECRETS lacks, "
                "so erasures do not reach its digests"
            )
        self.metadata |= as_metadata(self.ours, self.earlier)
