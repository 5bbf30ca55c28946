"""A pipeline as one function over a batch."""

from worker.config.spec import Pipeline
from worker.engine.batch import Batch, Outcome
from worker.engine.codecs import Codecs
from worker.engine.columns import Addresser, Column, merged_by_topic
from worker.engine.router import Router
from worker.planning.plan import plan
from worker.planning.services import Services


class Engine:
    def __init__(self, pipeline: Pipeline, services: Services) -> None:
        self.plan = plan(pipeline, services)
        self.codecs = Codecs(self.plan, services)
        self._router = Router(self.plan, self.codecs)
        self._addressers = [Addresser(branch, pipeline.case_sensitive) for branch in self.plan.branches]

    @property
    def reads_headers(self) -> bool:
        """If not, a batch may come without them."""
        return (
            self.codecs.reads_headers
            or any(b.output.headers != "drop" or b.output.key == "keep" for b in self.plan.branches)
            or any("headers" in formula.metadata for formula in self.plan.formulas)
        )

    def process(self, batch: Batch) -> Outcome:
        """Has no effect outside, so a batch can be processed again after an abort."""
        size = len(batch.values)
        columns = [Column(size) for _ in self._addressers]
        outcome = Outcome([], done=size)
        self._router.route(batch, range(size), columns, outcome)
        outcome.deleted_rows.sort()
        emitted = [each.emit(batch, column) for each, column in zip(self._addressers, columns, strict=True)]
        outcome.emitted = merged_by_topic(emitted)
        return outcome

    def rules(self) -> list[tuple[str, str, bool]]:
        """Each rule's step, its text, and whether it has ever matched a field."""
        return [(rule.step, rule.text, rule.matched) for rule in self.plan.rules]
