"""A pipeline as one function over a batch."""

from worker.config.spec import Pipeline
from worker.engine.batch import Batch, Outcome
from worker.engine.codecs import Codecs
from worker.engine.outputs import Outgoing, OutputWriter, topic_messages
from worker.engine.scope import MessageScope
from worker.engine.stages import BatchProgress, Records, run_stages
from worker.planning.planner import plan
from worker.planning.services import Services
from worker.processors.effects import Verdict
from worker.records.values import Record


class Engine:
    def __init__(self, pipeline: Pipeline, services: Services) -> None:
        self.plan = plan(pipeline, services)
        self.codecs = Codecs(self.plan, services)
        self._writers = [
            OutputWriter(branch, index, self.plan.miss_checks, pipeline.case_sensitive)
            for index, branch in enumerate(self.plan.branches)
        ]

    @property
    def reads_headers(self) -> bool:
        """If not, a batch may come without them."""
        return (
            self.codecs.reads_headers
            or any(b.output.headers != "drop" or b.output.key == "keep" for b in self.plan.branches)
            or any("headers" in formula.metadata for formula in self.plan.formulas)
        )

    def process(self, batch: Batch) -> Outcome:
        """Has no effect outside, so a batch can be processed again after an abort.

        It stops early if the results grow large. `Outcome.done` says where.
        """
        progress = BatchProgress(len(batch.values))
        records, tombstones = self._decode(batch, progress)
        shared = {
            trunk: run_stages(trunk.operations, self.plan.miss_checks, records, progress)
            for trunk in self.plan.trunks
        }
        by_topic: dict[str, list[tuple[OutputWriter, list[Outgoing]]]] = {}
        encoded: dict[tuple[int, int], tuple[Record, bytes]] = {}
        deleted: set[int] = set()
        for writer in self._writers:
            messages, arrived = writer.messages(shared[writer.branch.trunk], tombstones, encoded, progress)
            by_topic.setdefault(writer.topic, []).append((writer, messages))
            for operation, stopped in arrived.stopped.items():
                if operation.effects.stops is Verdict.DELETED:
                    deleted.update(scope.row for _, scope in stopped)
        return Outcome(
            [topic_messages(topic, parts, batch, progress) for topic, parts in by_topic.items()],
            sorted(failure for failure in progress.failures.values() if failure.row < progress.end),
            sorted(filter(progress.is_live, deleted)),
            progress.end,
        )

    def _decode(self, batch: Batch, progress: BatchProgress) -> tuple[Records, list[MessageScope]]:
        """The batch's records, and its tombstones."""
        records, tombstones = Records([], []), []
        for row, (key, data, headers) in enumerate(zip(batch.keys, batch.values, batch.headers, strict=True)):
            try:
                if data is None:
                    tombstones.append(MessageScope(batch, row, self.codecs.for_tombstone(key, headers)))
                else:
                    record, binding = self.codecs.decode(data, key, headers)
                    records.records.append(record)
                    records.scopes.append(MessageScope(batch, row, binding))
            except Exception as error:
                progress.fail(row, "decode", error)
        return records, tombstones

    def rules(self) -> list[tuple[str, str, bool]]:
        """Each rule's step, its text, and whether it has ever matched a field."""
        return [(rule.step, rule.text, rule.matched) for rule in self.plan.rules]
