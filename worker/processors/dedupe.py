"""The `dedupe` step: drops a record that repeats an earlier one."""

from pydantic import Field

from worker.operations.declaration import Example, Processor, StepContext
from worker.operations.effects import Effects, Verdict
from worker.operations.options import duration_text
from worker.operations.scope import Scope
from worker.operations.stateful import By, Remembering, Span, TimeOptions
from worker.processors.dedupe_compiled import PassedTimes
from worker.records.values import Record


class DedupeOptions(TimeOptions):
    by: By = Field(description="an expression, or a list of them; records that agree in all are duplicates")
    within: Span = Field(description="how close in time a duplicate is")


class Dedupe(Remembering):
    """Drops a record that is too close in time to one which has passed."""

    def __init__(self, options: DedupeOptions, context: StepContext) -> None:
        super().__init__(options, options.by, options.within, context)
        self.text = f"drop repeats of {', '.join(options.by)} within {duration_text(options.within)}"
        self.effects = Effects(formulas=self.grouping_formulas, stops=Verdict.ABSORBED)
        self.recall = PassedTimes(options.within)

    def apply(self, record: Record, scope: Scope) -> Record:
        for formula in self.grouping_formulas:
            formula.of(record, scope)
        return record


DEDUPE = Processor(
    name="dedupe",
    summary="Drops a record if one with the same `by` has passed, less than `within` apart in time.",
    details="""
With a message's id it takes out duplicates, and with a sensor's id it is a rate limit. A record passes if any
value of `by` is null. Deletes and tombstones always pass, and clear what their key's records have left.
""",
    options=DedupeOptions,
    example=Example(
        step="dedupe: {by: message_id, within: 10m}",
        before='{"message_id":"m1"}\n{"message_id":"m1"}\n{"message_id":"m2"}',
        after='{"message_id":"m1"}\n{"message_id":"m2"}',
    ),
    build=lambda options, context: [Dedupe(options, context)],
    own_expression_keys=("by", "time"),
)
