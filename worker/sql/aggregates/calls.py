"""One call of an aggregate function, and the parser that finds the calls in an expression."""

from collections.abc import Callable, Sequence
from typing import TypeGuard

from worker.records.types import DataType
from worker.records.values import Value
from worker.sql.aggregates.accumulator import Accumulator, State
from worker.sql.aggregates.catalog import BY_NAME
from worker.sql.aggregates.picks import First
from worker.sql.aggregates.sets import CountDistinct
from worker.sql.dialect import Dialect
from worker.sql.emit import CompiledExpression
from worker.sql.errors import ExpressionError, located
from worker.sql.expression import Expression
from worker.sql.syntax.parser import Parser
from worker.sql.syntax.tokens import Tokens
from worker.sql.syntax.tree import Arrow, Name, Node
from worker.sql.variables import Variables


class AggregateCall:
    """A call such as `avg(decibels)`. As a computation, it gives the result for a group of one record."""

    spends = False

    def __init__(
        self, text: str, accumulator: Accumulator, values: Sequence[Expression], condition: Expression | None
    ) -> None:
        self.text = text
        self.accumulator = accumulator
        # What to evaluate for each record: nothing for `count(*)`, and a FILTER's condition last.
        self.arguments = (*values, condition) if condition else tuple(values)
        self.gives_a_member, self.is_count = accumulator.gives_a_member, accumulator.is_count
        self.result, self.roll_back = accumulator.result, accumulator.roll_back
        self._count = len(values)
        # Takes a state and a value for each argument, and returns the next state.
        self.add: Callable[..., State] = self._add
        if not self.arguments:
            self.add = lambda state: (state or 0) + 1
        elif len(values) == len(self.arguments) == 1:
            self.add = accumulator.add

    def _add(self, state: State, *values: Value) -> State:
        if len(self.accumulator.parameters) > 1:
            is_wanted = values[self._count :] in ((), (True,))
            return self.accumulator.add(state, values[: self._count]) if is_wanted else state
        if not self.has_value(*values) and (self._count != 1 or values[-1] is not True):
            return state
        return self.accumulator.add(state, values[0] if self._count == 1 else list(values[: self._count]))

    def has_value(self, *values: Value) -> bool:
        """Whether a record with these arguments gives the call a value: no null, and its FILTER is true."""
        return all(value is not None for value in values) and values[self._count :] in ((), (True,))

    def evaluate(self, *values: Value) -> Value:
        return self.result(self.add(None, *values))

    def result_type(self, types: tuple[DataType, ...], nulls: tuple[bool, ...]) -> tuple[DataType, bool]:
        """The result's type and whether it can be null, given the same of the arguments."""
        lacks_values = any(nulls) or len(self.arguments) > self._count
        return self.accumulator.result_type(*types[: self._count]), self.accumulator.may_be_null(lacks_values)

    def specialise(self, types: tuple[DataType, ...]) -> CompiledExpression:
        kind, nullable = self.result_type(types, (True,) * len(types))
        return CompiledExpression(kind, "", self.evaluate, nullable)


class AggregateParser(Parser):
    """Puts a name in the place of each aggregate call: the call's own text."""

    def __init__(
        self, tokens: Tokens, dialect: Dialect, variables: Variables, calls: dict[str, AggregateCall]
    ) -> None:
        super().__init__(tokens, dialect.timezone, variables)
        self._dialect, self._calls = dialect, calls
        self._is_inside = False
        self._lambda_variables: list[str] = []

    def _is_path(self, node: Node) -> TypeGuard[Name]:
        return isinstance(node, Name) and node.parts[0] not in self._calls

    def _arrow(self, position: int, parameters: Sequence[str]) -> Arrow:
        self._lambda_variables += map(str.lower, parameters)
        arrow = super()._arrow(position, parameters)
        del self._lambda_variables[-len(parameters) :]
        return arrow

    def _function(self, name: str, position: int) -> Node:
        if name not in BY_NAME:
            return super()._function(name, position)
        if self._is_inside:
            message = f"'{name}' is inside another aggregate function, which takes one value of each record"
            raise ExpressionError("NESTED_AGGREGATE_FUNCTION", message, position)
        self._is_inside = True
        with located(position):
            call = self._aggregate(name, position)
        self._is_inside = False
        self._calls.setdefault(call.text, call)
        return Name(position, (call.text,))

    def _aggregate(self, name: str, position: int) -> AggregateCall:
        tokens, kind = self.tokens, BY_NAME[name]
        tokens.expect("(")
        if tokens.peek(1).key not in (")", ",", ".") and tokens.accept("distinct"):
            if name != "count":
                raise ExpressionError("UNSUPPORTED_FEATURE", "only 'count' takes DISTINCT")
            kind = CountDistinct
        is_star = name == "count" and kind is not CountDistinct and tokens.accept("*")
        arguments = [] if is_star or tokens.at(")") else [self._argument_expression()]
        while arguments and tokens.accept(","):
            arguments.append(self._argument_expression())
        ignores_nulls = issubclass(kind, First) and tokens.accept("ignore", "nulls")
        tokens.expect(")")
        if issubclass(kind, First) and not tokens.accept("respect", "nulls"):
            ignores_nulls |= tokens.accept("ignore", "nulls")
        condition = None
        if tokens.accept("filter", "(", "where"):
            condition = self._argument_expression(condition=True)
            tokens.expect(")")
        count = max(len(arguments), not is_star) if name == "count" else len(kind.parameters)
        constants = _constants(name, kind, arguments, count)
        accumulator = kind(name, *([True] if ignores_nulls else constants))
        text = tokens.text[position : tokens.peek().position].strip()
        return AggregateCall(text, accumulator, arguments[:count], condition)

    def _argument_expression(self, condition: bool = False) -> Expression:
        start = self.tokens.peek().position
        self.expression()
        try:
            text = self.tokens.text[start : self.tokens.peek().position].rstrip()
            argument = Expression(text, self._dialect, condition=condition)
        except ExpressionError as error:
            error.position = start + (error.position or 0)
            raise
        if any(names[0].lower() in self._lambda_variables for names in argument.references):
            raise ExpressionError(
                "UNSUPPORTED_FEATURE", "an aggregate cannot read a lambda's variable", start
            )
        return argument


def _constants(name: str, kind: type[Accumulator], arguments: list[Expression], count: int) -> list[Value]:
    """The values of the arguments after the first `count`, which each record gives."""
    required = sum(not constant.startswith("[") for constant in kind.constants)
    if not count + required <= len(arguments) <= count + len(kind.constants):
        message = f"'{name}' does not take {len(arguments)} arguments: {kind.signature()}"
        raise ExpressionError("WRONG_NUM_ARGS", message)
    for argument, constant in zip(arguments[count:], kind.constants, strict=False):
        if argument.references or not argument.deterministic:
            message = f"'{name}' needs a constant as its {constant.strip('[]')}"
            raise ExpressionError("DATATYPE_MISMATCH", message)
    return [argument.evaluate() for argument in arguments[count:]]
