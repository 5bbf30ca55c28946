"""Tries a step on a batch's records beforehand, to collect the calls of functions that take a batch."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import partial

from worker.engine.scope import MessageScope
from worker.operations.formula import Formula
from worker.operations.operation import Operation
from worker.records.values import Record
from worker.sql.batching import rehearsed

Work = Callable[[Record, MessageScope], object]


class Rehearsal:
    """What is tried on each record."""

    def __init__(self, works: Sequence[Work]) -> None:
        self._works = works

    def over(
        self, records: list[Record], scopes: list[MessageScope], is_live: Callable[[int], bool]
    ) -> AbstractContextManager[None]:
        """The context for the real run, in which the calls have their results."""
        pairs = [pair for pair in zip(records, scopes, strict=True) if is_live(pair[1].row)]
        return rehearsed([partial(_try, work, *pair) for pair in pairs for work in self._works])


def of_operation(operation: Operation) -> Rehearsal | None:
    """None if there are no calls to collect."""
    formulas = operation.effects.formulas
    if operation.needs_whole_batch:  # It cannot be applied before it has asked its service.
        return of_formulas([formula for formula in formulas if not _reads_target(formula)])
    expressions = [formula.expression for formula in formulas]
    if any(expression.batches for expression in expressions) and all(
        expression.rehearsable for expression in expressions
    ):
        return Rehearsal([operation.apply])
    return None


def of_formulas(formulas: Sequence[Formula]) -> Rehearsal | None:
    """For formulas that are evaluated for every record. None if there are no calls to collect."""
    works = [
        formula.of for formula in formulas if formula.expression.batches and formula.expression.rehearsable
    ]
    return Rehearsal(works) if works else None


def _reads_target(formula: Formula) -> bool:
    return any(names[0].lower() in ("_value", "_parent") for names in formula.expression.references)


def _try(work: Work, record: Record, scope: MessageScope) -> None:
    """Works in a scope of its own, so that nothing counts against the record's limits or marks it."""
    spare = MessageScope(scope.batch, scope.row, scope.binding)
    spare.position, spare.taken = scope.position, scope.taken
    work(record, spare)
