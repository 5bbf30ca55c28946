"""Remembers between purges that a delete rule's field exists, since the last record with it may be erased."""

import hashlib
from contextlib import closing, suppress

from worker.delivery.runtime import Runtime
from worker.delivery.start_offsets import group_commits
from worker.kafka.offsets import Commit
from worker.records.errors import ServiceRefused, ServiceUnavailable

FIELDS = "fields"
MOST_FIELDS = 200  # A broker takes 4,096 bytes of metadata.


class KnownFields:
    """What earlier purges have seen of the delete rules' fields in one output.

    Digests of these facts lie in the metadata of a commit of the group GROUP::purge, on the output's first
    partition.
    """

    def __init__(self, runtime: Runtime, group: str, topic: str) -> None:
        self._runtime, self._group, self._partition = runtime, f"{group}::purge", (topic, 0)
        self._stored: list[str] | None = None
        self._added: set[str] = set()

    def __contains__(self, field: object) -> bool:
        return field in self._added or _digest(str(field)) in self._read()

    def add(self, fact: str) -> None:
        self._added.add(fact)

    def save(self) -> None:
        """Commits the new facts if it can.

        If not, as without Read on the group, a later purge errs towards exit 1.
        """
        if not self._added:
            return
        runtime = self._runtime
        digests = [*dict.fromkeys([*map(_digest, sorted(self._added)), *self._read()])]
        commits = {self._partition: Commit(0, None, {FIELDS: " ".join(digests[:MOST_FIELDS])})}
        with (
            suppress(ServiceRefused, ServiceUnavailable),
            closing(runtime.consumer(runtime.output_cluster, self._group)) as consumer,
        ):
            runtime.retrier.retry(lambda: consumer.commit_if_idle(commits))

    def _read(self) -> list[str]:
        if self._stored is None:
            self._stored, runtime = [], self._runtime
            with suppress(ServiceRefused):
                for commit in group_commits(
                    runtime, runtime.output_cluster, self._group, [self._partition]
                ).values():
                    self._stored = commit.metadata.get(FIELDS, "").split()
        return self._stored


def _digest(field: str) -> str:
    return hashlib.sha256(field.encode()).hexdigest()[:12]
