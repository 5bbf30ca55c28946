"""Runs `tailrace keys`, and words its report."""

from collections.abc import Iterator

import msgspec

from worker.config.spec import Pipeline
from worker.config.wrapping import has_wrapping, wrappings_for
from worker.delivery.encryption_keys import cluster_of
from worker.delivery.runtime import Runtime
from worker.jobs.keys.rewrap import StoredKeys
from worker.jobs.purge.compaction import ErasedBytes, wait_for_compaction
from worker.kafka.cluster import Cluster
from worker.records.errors import SetupError


class KeyReport(msgspec.Struct):
    topic: str
    live: int
    destroyed: int
    rewrapped: int
    # None without a secret or a key, which alone shows which wrapping is today's.
    to_rewrap: int | None
    old_wrapping_in_log: int | None
    problems: list[str]

    def lines(self) -> Iterator[str]:
        yield f"{self.topic}: {self.live:,} live, {self.destroyed:,} destroyed"
        if self.rewrapped:
            yield f"  {self.rewrapped:,} rewrapped, and read back"
        if self.to_rewrap:
            yield f"  {self.to_rewrap:,} under the previous wrapping, which --rewrap --yes moves"
        if self.old_wrapping_in_log:
            yield (
                f"  the old wrapping is still in the log (messages: {self.old_wrapping_in_log:,}), and the "
                "old secret or key opens it until it is replaced and compacted; --wait waits for compaction"
            )
        elif self.old_wrapping_in_log == 0:
            yield "  the log holds no key under an old wrapping"
        yield from (f"  {problem}" for problem in self.problems)


def report_keys(
    runtime: Runtime, pipeline: Pipeline, *, opens: bool, act: bool, wait: bool
) -> list[KeyReport]:
    """Reports on each of the pipeline's key topics. With `opens`, it insists on a secret or a key."""
    topics = dict.fromkeys((cluster_of(runtime, use), use.topic) for use in sorted(pipeline.key_uses))
    if not topics:
        raise SetupError(f"{pipeline.file}: no step encrypts or decrypts, so there are no keys")
    if (act or wait) and any(cluster is not runtime.output_cluster for cluster, _ in topics):
        raise SetupError(
            f"{pipeline.file}: it decrypts with keys on the input's cluster, which Tailrace never changes; "
            "give the pipeline that encrypts with them"
        )
    opens = opens or has_wrapping(runtime.settings)
    return [_report(runtime, cluster, pipeline.group, name, opens, act, wait) for cluster, name in topics]


def _report(
    runtime: Runtime, cluster: Cluster, group: str, topic: str, opens: bool, act: bool, wait: bool
) -> KeyReport:
    keys = StoredKeys(
        runtime, cluster, group, topic, wrappings_for(runtime.settings, topic) if opens else None
    )
    if act:
        keys.rewrap()
    keys.read_on()
    problems = []
    if (left := len(keys.to_rewrap())) and act:
        problems.append("not all are rewrapped; give every worker today's wrapping, and rewrap again")
    elif left and wait:
        problems.append("these will not leave the log until they are rewrapped; add --rewrap --yes")
    elif wait:
        config = runtime.retrier.retry(lambda: cluster.config(topic)) or {}
        wait_for_compaction(runtime, group, [ErasedBytes(topic, config, keys.old_in_log, problems)])
    to_rewrap, in_log = (left, keys.old_in_log().total()) if opens else (None, None)
    return KeyReport(topic, len(keys.live), len(keys.destroyed), keys.rewrapped, to_rewrap, in_log, problems)
