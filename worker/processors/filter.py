"""The `filter` step: passes a record only when a condition is true."""

from worker.operations.declaration import Example, Processor, StepContext
from worker.operations.effects import Verdict
from worker.operations.formula import Condition
from worker.operations.gates import ExpressionGate
from worker.operations.operation import Operation


def _build(condition: str, context: StepContext) -> list[Operation]:
    return [ExpressionGate(context.step, "pass only if", condition, context.dialect, Verdict.DROPPED)]


FILTER = Processor(
    name="filter",
    summary="Passes a record only when a condition is true.",
    details="""
False and null both stop it. A compacted output below it states `unmatched`, which says whether the
record's earlier version is erased. The parts of the condition that read only `_kafka.topic` or
`_kafka.key` apply to tombstones too.
""",
    options=Condition,
    example=Example(step="filter: temperature > 80", before='{"temperature":21.5}', after=None),
    build=_build,
    expression_keys=("filter",),
)
