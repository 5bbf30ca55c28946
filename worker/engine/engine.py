"""The Engine, which turns a batch of input messages into each output's messages and the failures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from worker.config.spec import Pipeline
from worker.config.topic_names import is_computed, is_template
from worker.engine.batch import Batch, Failure, Outcome, joined, total_length
from worker.engine.codecs import Codecs
from worker.engine.outgoing import Outgoing
from worker.engine.outputs import Encoded, OutputWriter, topic_messages
from worker.engine.policy_watch import PolicyWatch
from worker.engine.previous_secrets import add_tombstones
from worker.engine.stages import BatchProgress, Records, Runner, Stage, decode, run_stages
from worker.engine.state.attempt import Attempt, StateSlice
from worker.engine.state.runner import StateRunner
from worker.engine.tag_checking import KeyTagCheck, codecs_for
from worker.engine.tag_selection import TagSelection
from worker.engine.unavailable_values import PlaceholderSearch
from worker.engine.whole_digests import noting_whole_values
from worker.operations.effects import Verdict
from worker.operations.operation import Operation
from worker.operations.rule import Rule
from worker.planning.plan import Plan
from worker.planning.planner import plan
from worker.planning.projection import project
from worker.planning.schema_leaks import guards_tags
from worker.planning.services import Services
from worker.planning.tagged_fields import tag_selections
from worker.records.errors import BatchTooLarge
from worker.schemas.tags import TaggedField
from worker.state.store import ClosingGroups, StateStore

# A batch is worked through in slices, so that the records stay in the processor's cache from step to step.
SLICE_ROWS, SLICE_BYTES, FEWEST_SLICE_ROWS = 128, 48_000, 16

# Puts a runner of its own around each operation's, to see the records on both sides.
Watch = Callable[[Plan, Operation, Runner], Runner]


class TopicEngine:
    """How the records of one input topic are processed. `outputs` fills in the outputs' topics."""

    def __init__(self, engine: "Engine", codecs: Codecs, outputs: dict[str, str]) -> None:
        self.engine = engine
        self.codecs = codecs
        self.outputs = outputs


class Engine:
    def __init__(
        self,
        pipeline: Pipeline,
        services: Services,
        *,
        projects: bool = True,
        rules: Sequence[Rule] = (),
        watch: Watch | None = None,
    ) -> None:
        """Without `projects`, the engine builds records whole and takes no shortcut."""
        self._watch = watch
        self.tags = TagSelection(pipeline) if tag_selections(pipeline) else None
        if self.tags is not None and services.tagged is None:
            services = replace(services, tagged=self.tags.in_latest_schemas(services.registry))
        self.plan = plan(pipeline, services, rules)
        projection, shortcuts = project(self.plan)
        self.projection = projection if projects else None
        self.codecs = codecs_for(self.plan, services, self.projection)

        self._state = StateRunner(self.plan, self.under_own_secret)
        self.store: StateStore | None = None  # Without one, the steps with state remember nothing.

        def stages(operations: list[Operation]) -> list[Runner]:
            plain = [Stage(step, self.plan.miss_checks.get(step), shortcuts.get(step)) for step in operations]
            runners = list(
                map(noting_whole_values, operations, map(self._state.stage_for, operations, plain))
            )
            return list(map(partial(watch, self.plan), operations, runners)) if watch else runners

        branches = self.plan.branches
        self._trunks = {trunk: stages(trunk.operations) for trunk in self.plan.trunks}
        self._writers = [
            OutputWriter(self.plan, index, stages(branch.operations), services.topics)
            for index, branch in enumerate(branches)
        ]
        self._placeholders = PlaceholderSearch(self.plan)
        has_key_tags = self.codecs.key_format.uses_registry and guards_tags(self.plan)
        self._key_tags = KeyTagCheck(self.plan) if has_key_tags else None
        self._policy = PolicyWatch(self.plan) if pipeline.policy.words else None
        self._needs_whole_batch = any(operation.needs_whole_batch for operation in self.plan.operations)
        self._follows_topics = bool(self.plan.lists or pipeline.key_uses)
        self._fitting_rows = 0  # How many rows to take together, once a whole batch was too much.

        self._services = services
        self._templates = [output.topic for output in pipeline.outputs if is_template(output.topic)]
        self._varies_by_topic = bool(self._templates or (pipeline.input.pattern and pipeline.needs_registry))
        self._for_all = TopicEngine(
            self, self.codecs, {output.topic: output.topic for output in pipeline.outputs}
        )
        self._by_topic: dict[str, TopicEngine] = {}
        self._by_compaction: dict[frozenset[str], Engine] = {}
        self._by_tagged: dict[tuple[TaggedField, ...] | None, Engine] = {}
        self._selective_topics = self._fixed_selective_topics()
        self._selective_computed = [*filter(is_computed, self.plan.selective_topics)]
        # The same pipeline under each previous hash secret.
        self.previous = [
            Engine(pipeline, replace(services, hash_secret=secret, previous_secrets=()), projects=projects)
            for secret in services.previous_secrets
        ]
        self._erasing_too = [
            earlier.under_own_secret for earlier in self.previous if self.plan.has_keyed_keys
        ]

    def watched(self, watch: Watch) -> "Engine":
        """Returns a new engine for the same pipeline, in which each operation does all of its own work."""
        return Engine(self.plan.pipeline, self._services, projects=False, watch=watch)

    def for_topic(self, topic: str) -> TopicEngine:
        """Returns the engine and codecs for an input topic, or raises PipelineMistakes.

        Topics whose outputs are compacted alike share a plan.
        """
        if not self._varies_by_topic:
            return self._for_all
        if topic not in self._by_topic:
            pipeline = self.plan.pipeline
            names = pipeline.topic_names.outputs_for(topic)
            compacted = frozenset(stated for stated in names if names[stated] in self._services.compacted)
            engine = self if compacted.isdisjoint(self._templates) else self._compacting(compacted)
            codecs = engine.codecs
            if pipeline.needs_registry:  # Each topic has subjects of its own.
                codecs = codecs_for(engine.plan, self._services, engine.projection, topic)
            self._by_topic[topic] = TopicEngine(engine, codecs, names)
        return self._by_topic[topic]

    def for_tagged(self, tagged: tuple[TaggedField, ...] | None) -> "Engine":
        """Returns the engine for the schemas in which the steps select these fields by their tags."""
        if tagged is None or tagged == self._services.tagged:
            return self
        if tagged not in self._by_tagged:
            services = replace(self._services, tagged=tagged, previous_secrets=())
            projects = self.projection is not None
            self._by_tagged[tagged] = Engine(
                self.plan.pipeline, services, projects=projects, rules=self.plan.rules, watch=self._watch
            )
        return self._by_tagged[tagged]

    def use_topics(self, topics: Sequence[str]) -> None:
        """Prepares for these input topics, and forgets the others. Raises PipelineMistakes."""
        self._by_topic = {topic: self.for_topic(topic) for topic in topics if self._varies_by_topic}
        self._selective_topics = self._fixed_selective_topics()
        for earlier in self.previous:
            earlier.use_topics(topics)
        for topic, topic_engine in self._by_topic.items():
            taking = topic_engine.engine.plan.selective_topics.intersection(self.plan.outputs_taking(topic))
            self._selective_topics.update(
                topic_engine.outputs[output] for output in taking if not is_computed(output)
            )

    def _fixed_selective_topics(self) -> set[str]:
        return {
            output
            for output in self.plan.selective_topics
            if not (is_template(output) or is_computed(output))
        }

    @property
    def selective_topics(self) -> set[str]:
        """The outputs that get a tombstone only for a key they hold, by their known names in Kafka."""
        usable = self._services.topics.usable
        return self._selective_topics.union(*[usable[output] for output in self._selective_computed])

    def _compacting(self, outputs: frozenset[str]) -> "Engine":
        if outputs not in self._by_compaction:
            services = replace(self._services, compacted=outputs, previous_secrets=())
            projects = self.projection is not None
            self._by_compaction[outputs] = Engine(
                self.plan.pipeline, services, projects=projects, rules=self.plan.rules, watch=self._watch
            )
        return self._by_compaction[outputs]

    @property
    def asks_for_each_batch(self) -> bool:
        """Whether each batch costs a question to a broker, about a list, keys or a lookup's missing row."""
        tables = self._services.tables
        return self._follows_topics or bool(self.selective_topics) or bool(tables and tables.have_caught_up)

    @property
    def reads_headers(self) -> bool:
        """Whether the pipeline reads or passes on headers. If not, a batch may come without them."""
        return (
            self.codecs.reads_headers
            or any(b.output.headers != "drop" or b.output.key == "keep" for b in self.plan.branches)
            or any("headers" in formula.metadata for formula in self.plan.formulas)
        )

    def start_batch(self) -> None:
        """Catches the lists and tables up. Call it after the read, so that all that came before counts."""
        for listed in self.plan.lists:
            listed.catch_up()
        if self._services.tables:
            self._services.tables.start_batch()

    def use_new_store(self) -> StateStore | None:
        """Gives the steps with state an empty store, and returns it. None if there are no such steps."""
        self.store = self._state.new_store() if self.plan.stateful else None
        return self.store

    def close(self, groups: ClosingGroups, failed: Mapping[int, Failure] = {}) -> Outcome:
        """Does what `process` does for the results of some groups of a window. Each row is a group."""
        assert self.store
        return self._state.close(self.store, groups, failed)

    def process(self, batch: Batch, failed: Mapping[int, Failure] = {}) -> Outcome:
        """Runs a batch through the pipeline.

        It has no effect outside, so an abort may repeat it. The state's writes are part of the outcome, and
        have nothing of the rows that are known to have `failed`.

        It stops early if the results grow large, or a record fails that has met a step with state.
        `Outcome.done` says where.
        """
        outcome = (
            self._state.process(self.store, batch, failed) if self.store else self.under_own_secret(batch)
        )
        if self._erasing_too:
            add_tombstones(outcome, batch, self._erasing_too)
        return outcome

    def under_own_secret(self, batch: Batch, attempt: Attempt | None = None) -> Outcome:
        """Does what `process` does, without the tombstones for previous hash secrets."""
        size = len(batch.values)
        self._fitting_rows = min(self._fitting_rows + (self._fitting_rows + 15) // 16, 1_000_000)
        step = (self._fitting_rows or size) if self._needs_whole_batch else _slice_rows(batch)
        outcomes: list[Outcome] = []
        start = growth = 0
        while True:
            part, topic_engine = batch.rows(start, start + step), self._for_all
            if self._varies_by_topic and part.origins and not (attempt and attempt.closing):
                part, topic_engine = _first_topic(part), self.for_topic(str(part.origins[0].topic()))
            if self.tags is not None and part.origins and not (attempt and attempt.closing):
                part, tagged = self.tags.first_run(part, topic_engine.codecs.values)
                topic_engine = self.for_tagged(tagged).for_topic(str(part.origins[0].topic()))
            progress = BatchProgress(len(part.values), growth, len(self._writers))
            if attempt:
                progress.use_state(StateSlice(attempt, part, start, topic_engine.codecs))
            try:
                outcomes.append(topic_engine.engine._process(part, start, progress, topic_engine))
            except BatchTooLarge as error:
                if len(part.values) > 1:
                    step = self._fitting_rows = max(1, len(part.values) // 4)
                    if attempt:  # Its draft has seen these rows.
                        raise
                    continue
                outcomes.append(
                    Outcome([], [Failure(start, "lookup", "LIMIT_EXCEEDED", str(error))], [], start + 1)
                )
            start, growth = start + progress.end, progress.growth
            if start == size or progress.is_full or progress.end < len(part.values):
                return joined(outcomes)

    def _process(
        self, batch: Batch, first_row: int, progress: BatchProgress, topic_engine: TopicEngine
    ) -> Outcome:
        is_closing = progress.state and progress.state.attempt.closing  # Its aggregate makes the records.
        records, tombstones = (
            (Records([], []), []) if is_closing else decode(batch, topic_engine.codecs, progress)
        )
        if progress.state:
            progress.state.tombstones = tombstones
        self._placeholders.guard(batch, topic_engine.codecs, progress)
        if self._key_tags is not None:
            self._key_tags.inspect(batch, topic_engine.codecs.keys)
        if self._policy is not None:
            self._policy.guard(batch, topic_engine.codecs, progress, is_closing=bool(is_closing))
        shared = {trunk: run_stages(stages, records, progress) for trunk, stages in self._trunks.items()}
        by_topic: dict[str | None, list[tuple[OutputWriter, list[Outgoing]]]] = {}
        encoded: Encoded = {}
        counted: dict[Verdict, set[int]] = {Verdict.DELETED: set(), Verdict.SKIPPED: set()}
        for writer in self._writers:
            messages, arrived = writer.messages(shared[writer.branch.trunk], tombstones, encoded, progress)
            topic = None if writer.branch.topic else topic_engine.outputs[writer.topic]
            by_topic.setdefault(topic, []).append((writer, messages))
            for operation, stopped in arrived.stopped.items():
                if (verdict := operation.effects.stops) is not None and verdict in counted:
                    counted[verdict].update(scope.row for _, scope in stopped)
            del arrived  # Its records would otherwise stay while the next output makes its own.
        deleted, skipped = [
            [first_row + row for row in sorted(filter(progress.is_live, rows))] for rows in counted.values()
        ]
        failures = sorted(failure for failure in progress.failures.values() if failure.row < progress.end)
        return Outcome(
            [
                emitted
                for topic, parts in by_topic.items()
                for emitted in topic_messages(topic, parts, batch, first_row, progress)
            ],
            [failure._replace(row=first_row + failure.row) for failure in failures],
            deleted,
            first_row + progress.end,
            skipped,
            progress.waits.get(progress.end),
        )

    def rules(self) -> list[tuple[str, str, bool]]:
        """Each rule's step, its text, and whether it has ever matched a field."""
        return [(rule.step, rule.text, rule.matched) for rule in self.plan.rules]


def _slice_rows(batch: Batch) -> int:
    fitting = SLICE_BYTES * len(batch.values) // max(total_length(batch.values), 1)
    return min(max(fitting, FEWEST_SLICE_ROWS), SLICE_ROWS)


def _first_topic(batch: Batch) -> Batch:
    """The rows before the first one of another topic."""
    topic = batch.origins[0].topic()
    for row, origin in enumerate(batch.origins):
        if origin.topic() != topic:
            return batch.rows(0, row)
    return batch
