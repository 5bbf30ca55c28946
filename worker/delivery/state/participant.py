"""The state of a running worker, which commits and aborts with the results and the offsets."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable

from worker.config.spec import Pipeline
from worker.delivery.checkpoint import Participant
from worker.delivery.interfaces import InputOffsets, Sink
from worker.delivery.runtime import Runtime
from worker.delivery.state.idleness import Idleness
from worker.delivery.state.metrics import count_events, watch_state
from worker.delivery.state.restoring import STATE_VERSION, StateTopic, committed_version
from worker.engine.batch import NOW, Emitted, Outcome
from worker.kafka.errors import CannotContinue
from worker.kafka.offsets import Commits, Partition, offsets_of
from worker.monitoring.logs import log
from worker.records.errors import ServiceUnavailable
from worker.state.changelog import Changelog
from worker.state.store import Shard, StateStore

# Without input, a shard is written this often: while it is swept, while idleness moves its time, and always.
SWEEPING_SECONDS = 0.5
IDLE_TIME_SECONDS = 30
# Kafka forgets a sole reader's offsets after a week without a commit, even in a live group.
REFRESH_SECONDS = 3_600


class LiveState(Participant):
    """`owned` gives the committed places in the partitions that the worker has, or None during a rebalance.

    A replay does not move the input's offsets, so it neither names the state's version in them nor idles.
    """

    def __init__(
        self,
        runtime: Runtime,
        pipeline: Pipeline,
        store: StateStore,
        topic: StateTopic,
        owned: Callable[[], Commits | None],
        *,
        moves_offsets: bool = True,
    ) -> None:
        self.store, store.starts_empty = store, False
        self._runtime, self._pipeline, self._topic = runtime, pipeline, topic
        self._owned, self._moves_offsets = owned, moves_offsets
        self._now = runtime.retrier.clock.monotonic
        self._idleness = Idleness(runtime.input_cluster, runtime.retrier.clock)
        self._logs: dict[int, Changelog] = {}  # They outlast a rebalance that gives their partitions back.
        self._may_have_moved = True
        self._written_at: dict[int, tuple[float, list[int]]] = {}  # With each step's floor.
        self._refreshed_at: dict[int, float] = {}
        self._due: set[int] = set()  # The shards to write even if nothing has changed.
        # For the shards of the open transaction, the new version and offsets.
        self._writing: dict[int, tuple[int, Commits]] = {}
        self._events = Counter[tuple[str, str]]()
        self._is_restoring = False
        runtime.metrics.state_restoring.read = lambda: [((), self._is_restoring)]
        watch_state(runtime.metrics, store)

    def start_batch(self) -> None:
        if self._may_have_moved:
            self._follow_assignment()
            self._may_have_moved = False

    def take_results(self, outcome: Outcome) -> None:
        if draft := outcome.state_writes:
            draft.apply()
            self._events.update(draft.counts)

    def needs_commit(self) -> bool:
        """Whether a shard should be written though no record has come. Call it between transactions."""
        if self._may_have_moved:
            return False
        if not self.store.next_groups(1):  # Windows that close make room.
            self._check_size()
        if self._moves_offsets:
            steps = [step for shard in self.store.shards.values() for step in shard.steps.values()]
            self._idleness.look(steps, offsets_of(self._owned() or {}))
        for shard in self.store.shards.values():
            shard.pass_time_down()
            if self.store.is_partitioned:
                stored = self._logs[shard.number].position.header.partition_count
                for count in self._idleness.partition_counts.values():
                    self._topic.check_partition_count(stored, count)
        self._due = {
            number for number in self.store.shards if self._moves_offsets and self._needs_upkeep(number)
        }
        return bool(self._due)

    def mark_offsets(self, reached: Commits) -> Commits:
        """A shard's new version commits with its offsets, so the broker refuses a worker that has lost it."""
        owned, marked = self._owned() or {}, Commits()
        by_shard = defaultdict[int, Commits](dict)
        for place, commit in reached.items() if self._moves_offsets else ():
            by_shard[self.store.number_for(place)][place] = commit
        for number, shard in self.store.shards.items():
            changelog, commits = self._logs[number], by_shard[number]
            version = changelog.position.header.version
            if shard.is_changed or number in self._due:
                if self._moves_offsets and (not commits or self._needs_refresh(number)):
                    commits = {place: owned[place] for place in shard.partitions} | commits
                version = changelog.next_version
                self._writing[number] = version, commits
            marked |= {
                place: at._replace(metadata={STATE_VERSION: str(version)}) for place, at in commits.items()
            }
        return marked

    def before_commit(self, sink: Sink, offsets: InputOffsets) -> None:
        for number, (version, commits) in self._writing.items():
            keys, values = zip(*self._logs[number].messages(version, offsets_of(commits)), strict=True)
            size = len(keys)
            emitted = Emitted(self._topic.name, range(size), keys, values, [None] * size, [NOW] * size)
            sink.send(emitted, [self._topic.partition_of[number]] * size)

    def committed(self) -> None:
        for number, (_, commits) in self._writing.items():
            self._logs[number].commit()
            self._note_written(number)
            if len(commits) == len(self.store.shards[number].partitions):
                self._refreshed_at[number] = self._now()
        count_events(self._runtime.metrics, self._events)
        self._writing, self._due, self._events = {}, set(), Counter()

    def aborted(self) -> None:
        """Partitions change hands only with an abort. After a commit in doubt, the offsets show its fate."""
        for changelog in self._logs.values():
            changelog.abort()
        self._writing, self._due, self._events = {}, set(), Counter()
        self._idleness.forget()
        self._may_have_moved = True

    def _follow_assignment(self) -> None:
        self.store.shards = {}
        if (owned := self._owned()) is None:
            return
        partitions = defaultdict[int, list[Partition]](list)
        for place in sorted(owned):
            partitions[self.store.number_for(place)].append(place)
        self._logs = {
            number: changelog
            for number, changelog in self._logs.items()
            if number in partitions and self._is_current(changelog, owned, partitions[number])
        }
        for number, changelog in self._logs.items():
            changelog.shard.partitions[:] = partitions[number]
        layouts = self.store.layouts
        if new := {n: Shard(n, layouts, places) for n, places in partitions.items() if n not in self._logs}:
            self._restore(new, owned)
        self.store.shards = {number: self._logs[number].shard for number in sorted(self._logs)}

    def _is_current(self, changelog: Changelog, owned: Commits, partitions: list[Partition]) -> bool:
        return self._moves_offsets and changelog.position.header.version == committed_version(
            owned, partitions
        )

    def _restore(self, shards: dict[int, Shard], owned: Commits) -> None:
        runtime, began, count = self._runtime, time.monotonic(), None
        runtime.health.report("state", "the state is being restored")
        self._is_restoring = True
        try:
            if self.store.is_partitioned:
                [name] = self._pipeline.input.topics
                if not (topic := runtime.input_cluster.topics([name]).get(name)):
                    raise ServiceUnavailable(f"topic {name} does not exist")
                count = topic.partition_count
            elif self._moves_offsets and not committed_version(owned, owned):
                self._require_no_other_reader()
            self._logs |= {
                restored.shard.number: restored for restored in self._topic.restore(shards, owned, count)
            }
        finally:
            runtime.health.clear("state")
            self._is_restoring = False
        for number in shards:
            self._note_written(number)
            self._refreshed_at.pop(number, None)
        size = sum(shard.size for shard in shards.values())
        log.info(
            "state restored", shards=sorted(shards), bytes=size, seconds=round(time.monotonic() - began, 1)
        )

    def _require_no_other_reader(self) -> None:
        """Workers of a version without this state share the input, and would write its records twice."""
        group = self._pipeline.group
        if self._runtime.output_cluster.topics_read_by(group) - {self._topic.name}:
            raise ServiceUnavailable(
                f"one worker must now take all partitions, and workers of an earlier version of the pipeline "
                f"still read some in group {group}; stop them"
            )

    def _note_written(self, number: int) -> None:
        floors = [step.clock.floor for step in self._logs[number].shard.steps.values()]
        self._written_at[number] = self._now(), floors

    def _needs_refresh(self, number: int) -> bool:
        return self._now() - self._refreshed_at.get(number, -REFRESH_SECONDS) >= REFRESH_SECONDS

    def _needs_upkeep(self, number: int) -> bool:
        changelog, (written_at, floors) = self._logs[number], self._written_at[number]
        if changelog.is_out_of_date:
            return True
        if (seconds := self._now() - written_at) < SWEEPING_SECONDS:
            return False
        has_idled = floors != [step.clock.floor for step in changelog.shard.steps.values()]
        return (
            changelog.needs_sweeping
            or (has_idled and seconds > IDLE_TIME_SECONDS and changelog.shard.size > 0)
            or (seconds > IDLE_TIME_SECONDS and self._needs_refresh(number))
        )

    def _check_size(self) -> None:
        limit = self._pipeline.state.max_mib
        if sum(shard.size for shard in self.store.shards.values()) > limit << 20:
            raise CannotContinue(
                f"the state of this worker has outgrown its limit of {limit:,} MiB. Nothing is lost. "
                "To go on, raise `state: {max_mib: N}` and the worker's memory"
                + (", or run more workers" if self.store.is_partitioned else "")
            )
