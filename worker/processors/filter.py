from worker.processors.declaration import Context, Example, Processor
from worker.processors.formula import Condition, ExpressionGate
from worker.processors.operation import Operation, Verdict


def _build(condition: str, context: Context) -> list[Operation]:
    return [ExpressionGate(context.step, "pass only if", condition, context.dialect, Verdict.DROPPED)]


FILTER = Processor(
    name="filter",
    summary="Passes a record only when a condition is true.",
    details="""
False and null both stop it. It writes no tombstone, so on a compacted output an earlier version of the
record stays. To take that out too, use `delete_record`.
""",
    options=Condition,
    example=Example(step="filter: temperature > 80", before='{"temperature":21.5}', after=None),
    build=_build,
)
