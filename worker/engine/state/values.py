"""Evaluates an expression of a step with state. Most are one field's name, and need no call to Python."""

from typing import Final, final

import msgspec

from worker.engine.scope import MessageScope
from worker.operations.evaluation import Argument, Evaluation
from worker.operations.formula import Formula
from worker.records.values import Record, Value, Verbatim

_LONGEST_PLAIN_NUMBER: Final = 15  # A double keeps all its digits.
_BIGINT_BOUND: Final = 1 << 63

_decode_double: Final = msgspec.json.Decoder(float).decode


@final
class ValueReader:
    """Gives what the formula gives."""

    def __init__(self, formula: Formula) -> None:
        self._evaluation: Evaluation = formula.evaluation
        is_field = any(formula.is_just(path, case_sensitive=True) for path in formula.reads)
        self._field: Argument | None = formula.evaluation.arguments[0] if is_field else None

    def of(self, record: Record, scope: MessageScope) -> Value:
        if self._field is not None and scope.only_evaluates:
            value = self._field.of(record, scope, None, None)
            if type(value) is str:
                return value
            if type(value) is int and -_BIGINT_BOUND <= value < _BIGINT_BOUND:
                return value
            if type(value) is Verbatim and len(value) <= _LONGEST_PLAIN_NUMBER:
                try:
                    value = _decode_double(value)
                except msgspec.ValidationError:
                    value = None
            # Any other double has a spelling of its own.
            if type(value) is float and 1e-3 <= abs(value) < 1e7:
                return value
        return self._evaluation.of(record, scope)
