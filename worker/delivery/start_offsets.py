"""Finds where to start in each assigned partition, and notices if records were lost at the group's offset."""

from collections.abc import Callable, Mapping
from contextlib import closing, suppress

from worker.delivery.runtime import Runtime
from worker.kafka.cluster import Cluster, Topic
from worker.kafka.consumer import GroupConsumer
from worker.kafka.errors import Aborted, CannotContinue
from worker.kafka.offsets import Commit, Commits, Offsets, Partition, offsets_of, partition_name
from worker.monitoring.logs import log

# In a commit's metadata, the id of the topic that its offset belongs to.
TOPIC_ID = "topic_id"


class StartOffsets:
    def __init__(
        self,
        cluster: Cluster,
        accepts_loss: bool,
        metadata: Mapping[str, str] | None = None,
        check_commits: Callable[[Commits], None] | None = None,
        topics_come_and_go: bool = False,
    ) -> None:
        self._topics_come_and_go = topics_come_and_go
        self._cluster = cluster
        self._accepts_loss = accepts_loss
        self._metadata = metadata or {}
        self._check_commits = check_commits
        self._preferred: Offsets = {}
        self._topic_ids: dict[str, str] = {}
        # Where a broker has refused our offset, and where its log was truncated, if it was. Only a refusal
        # shows an offset to be past the end: the end that we can ask for stops at any open transaction.
        self.out_of_range: dict[Partition, int | None] = {}

    def with_metadata(self, commits: Commits) -> Commits:
        def metadata(topic: str) -> dict[str, str]:
            topic_id = self._topic_ids.get(topic)
            return {**self._metadata, **({TOPIC_ID: topic_id} if topic_id else {})}

        return {
            partition: at._replace(metadata={**metadata(partition[0]), **at.metadata})
            for partition, at in commits.items()
        }

    def recreated(self, topics: Mapping[str, Topic]) -> set[str]:
        """Names the topics that were deleted and created again since this worker began to read them."""
        return {name for name, topic in topics.items() if _differ(topic.id, self._topic_ids.get(name))}

    def prefer(self, consumer: GroupConsumer, offsets: Offsets) -> None:
        """Commits these offsets in the topics where the group has none.

        From then on a partition without an offset is a new one, and is read from its beginning.
        """
        self._note_ids(self._cluster.topics(topic for topic, _ in offsets))
        known = {topic for topic, _ in consumer.committed(offsets)}
        self._preferred = {
            partition: offset for partition, offset in offsets.items() if partition[0] not in known
        }
        if commits := {partition: Commit(offset) for partition, offset in self._preferred.items()}:
            consumer.commit_if_idle(self.with_metadata(commits))

    def find(self, consumer: GroupConsumer, partitions: list[Partition]) -> tuple[Commits, Offsets]:
        """Each partition's start, and those of the starts that are committed."""
        if not partitions:
            return {}, {}
        committed = consumer.committed(partitions)
        if self._check_commits:
            self._check_commits(committed)
        starts = consumer.beginnings(partitions)
        ends = consumer.ends(self.out_of_range.keys() & partitions)
        topics = self._cluster.topics(topic for topic, _ in partitions)
        recreated, losses = self.recreated(topics), {}
        for partition in partitions:
            commit, first, topic = committed.get(partition), starts[partition], topics.get(partition[0])
            truncated_at = self.out_of_range.pop(partition, None)
            stored_id = commit.metadata.get(TOPIC_ID) if commit else None
            if _differ(stored_id, topic.id if topic else None) or (
                partition[0] in recreated and not stored_id
            ):
                if not self._topics_come_and_go:
                    losses[partition] = "the topic was deleted and created again"
                elif commit:  # To a pattern this is a new topic, and the offset belongs to the old one.
                    del committed[partition]
            elif commit is None:
                starts[partition] = max(first, self._preferred.get(partition, first))
            elif (offset := commit.offset) < first:
                losses[partition] = f"{first - offset} offsets ({offset} to {first - 1}) were deleted unread"
            elif truncated_at is not None and truncated_at < offset:
                losses[partition] = (
                    f"the broker lost offsets {truncated_at} to {offset - 1} after they were read"
                )
                starts[partition] = max(first, truncated_at)
            elif offset > ends.get(partition, offset):
                losses[partition] = f"it ends at {ends[partition]}, before the committed offset {offset}"
        if dropped := [
            assigned for assigned in losses if assigned not in committed and not self._accepts_loss
        ]:
            # Kafka dropped the offsets with the topic. These name the old id, so a restart sees the loss too.
            with suppress(Aborted):
                consumer.commit(
                    consumer.as_stored(
                        self.with_metadata({assigned: Commit(starts[assigned]) for assigned in dropped})
                    )
                )
        if losses:
            self._accept(losses)
        self._preferred = {
            assigned: at for assigned, at in self._preferred.items() if assigned[0] not in recreated
        }
        self._note_ids(topics)
        sound = {assigned: commit for assigned, commit in committed.items() if assigned not in losses}
        return {assigned: Commit(offset) for assigned, offset in starts.items()} | sound, offsets_of(sound)

    def _note_ids(self, topics: Mapping[str, Topic]) -> None:
        self._topic_ids |= {name: topic.id for name, topic in topics.items() if topic.id}

    def _accept(self, losses: dict[Partition, str]) -> None:
        described = "; ".join(f"{partition_name(partition)}: {loss}" for partition, loss in losses.items())
        if not self._accepts_loss:
            raise CannotContinue(
                f"data loss in {described}. To go on with the records that are left, "
                "run once with --accept-data-loss or TAILRACE_ACCEPT_DATA_LOSS=true"
            )
        log.warning("data loss accepted", loss=described)


def _differ(first_id: str | None, second_id: str | None) -> bool:
    return bool(first_id and second_id and first_id != second_id)


def group_starts(
    runtime: Runtime,
    cluster: Cluster,
    group: str,
    partitions: list[Partition],
    *,
    topics_come_and_go: bool = False,
) -> Offsets:
    """Where the group would start, without joining it."""
    starts = StartOffsets(cluster, runtime.settings.accept_data_loss, topics_come_and_go=topics_come_and_go)
    with closing(runtime.consumer(cluster, group)) as consumer:
        return offsets_of(runtime.retrier.retry(lambda: starts.find(consumer, partitions))[0])


def group_commits(runtime: Runtime, cluster: Cluster, group: str, partitions: list[Partition]) -> Commits:
    """What the group has stored for these partitions of `cluster`, without joining it."""
    with closing(runtime.consumer(cluster, group)) as consumer:
        return runtime.retrier.retry(lambda: consumer.committed(partitions))


def input_commits(runtime: Runtime, group: str, partitions: list[Partition]) -> Commits:
    return group_commits(runtime, runtime.input_cluster, group, partitions)
