"""An expression over a group of records, such as `round(avg(decibels), 1)`."""

from collections.abc import Sequence
from functools import partial

from worker.records.values import Value
from worker.sql.aggregates.accumulator import State
from worker.sql.aggregates.calls import AggregateCall, AggregateParser
from worker.sql.dialect import Dialect
from worker.sql.errors import ExpressionError
from worker.sql.expression import Expression
from worker.sql.syntax.parser import parse_with
from worker.sql.syntax.tree import Node
from worker.sql.variables import Variables


class Aggregation(Expression):
    """An expression whose references are aggregate calls: `evaluate` takes the result of each of `calls`."""

    calls: tuple[AggregateCall, ...]

    def __init__(self, text: str, dialect: Dialect) -> None:
        self._found: dict[str, AggregateCall] = {}
        super().__init__(text, dialect)
        for names in self.references:
            if names[0] not in self._found:
                field = ".".join(names)
                raise ExpressionError(
                    "MISSING_AGGREGATION",
                    f"{field} has a value in each record, and a group needs one for all of them; "
                    f"put it in an aggregate function, as in max({field}), or under `by`",
                )
        self.calls = tuple(self._found[names[0]] for names in self.references)

    @property
    def gives_a_member(self) -> bool:
        """Whether any of its calls shows what one record held."""
        return any(call.gives_a_member for call in self.calls)

    def result(self, states: Sequence[State]) -> Value:
        """The value for a group, given the state of each of `calls`."""
        return self.evaluate(*[call.result(state) for call, state in zip(self.calls, states, strict=True)])

    def _parse(self, text: str, dialect: Dialect, variables: Variables) -> Node:
        parser = partial(AggregateParser, dialect=dialect, variables=variables, calls=self._found)
        return parse_with(parser, text, variables)
