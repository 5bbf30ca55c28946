"""A recursive-descent parser of Spark's scalar expressions."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeGuard

from worker.records.types import BOOLEAN, NULL, STRING, DataType
from worker.sql import catalog
from worker.sql.calendar.intervals import interval_literal
from worker.sql.errors import ExpressionError, located
from worker.sql.limits import MAX_CHAIN, MAX_NESTING, limit_exceeded
from worker.sql.syntax.literals import TYPED_KEYWORDS, number_literal, string_literal, typed_literal
from worker.sql.syntax.tokens import Tokens, misplaced_variable, syntax_error
from worker.sql.syntax.tree import Aliased, Apply, Arrow, Literal, Name, Node, depth_of
from worker.sql.syntax.type_names import read_fields, read_type
from worker.sql.variables import Variables

# From the loosest to the tightest. "not" and "is" stand for NOT and the predicates, which are not infix.
_LEVELS = [
    "or",
    "and",
    "not",
    "is",
    "= == <=> <> != < <= !> > >= !<",
    "|",
    "^",
    "&",
    "<< >> >>>",
    "+ - ||",
    "* / % div",
]
_PRECEDENCE = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}
_NOT, _PREDICATE = _PRECEDENCE.pop("not"), _PRECEDENCE.pop("is")
_VALUE = _PREDICATE + 1
# A long run of one of these is one call.
_RUNS = {"or": "or", "and": "and", "||": "concat"}
_PREDICATES = ("between", "in", "like", "ilike", "rlike", "regexp")
_PREFIXES = {"-": "negative", "+": "positive", "~": "~"}
_KEYWORD_VALUES: dict[str, tuple[DataType, Any]] = {
    "null": (NULL, None),
    "true": (BOOLEAN, True),
    "false": (BOOLEAN, False),
}
_TRIMS = {"both": "btrim", "leading": "ltrim", "trailing": "rtrim"}
_SEPARATORS = {
    "substring": ("from", "for"),
    "substr": ("from", "for"),
    "overlay": ("placing", "from", "for"),
    "position": ("in",),
}
_WITH_UNIT = {
    **dict.fromkeys(("timestampadd", "dateadd", "date_add"), "timestampadd"),
    **dict.fromkeys(("timestampdiff", "datediff", "date_diff", "timediff"), "timestampdiff"),
}
_UNITS = (
    "year",
    "month",
    "week",
    "day",
    "hour",
    "minute",
    "second",
    "millisecond",
    "microsecond",
    "nanosecond",
)


def parse(text: str, timezone: str, variables: Variables) -> Node:
    return parse_with(lambda tokens: Parser(tokens, timezone, variables), text, variables)


def parse_with(parser: "Callable[[Tokens], Parser]", text: str, variables: Variables) -> Node:
    tokens = Tokens(text)
    for token in tokens if variables.environment is not None else ():
        if token.kind == "quoted" and "${" in token.text:
            raise misplaced_variable(token.position)
    tree = parser(tokens).expression()
    tokens.expect_end("an operator or the end")
    return tree


def parse_type(text: str) -> DataType:
    tokens = Tokens(text)
    kind = read_type(tokens)
    tokens.expect_end("the end")
    return kind


def parse_schema(text: str) -> DataType:
    """A type, or a struct's fields: `a INT, b STRING`."""
    try:
        return parse_type(text)
    except ExpressionError:
        tokens = Tokens(text)
    fields = read_fields(tokens)
    tokens.expect_end("',' or the end")
    return fields


def _call(position: int, name: str, arguments: Iterable[Node], spans: Iterable[tuple[int, int]] = ()) -> Node:
    arguments = tuple(arguments)
    depth = 1 + max(map(depth_of, arguments), default=0)
    if depth > MAX_CHAIN:
        raise limit_exceeded(f"more than {MAX_CHAIN:,} operators are chained", position)
    with located(position):
        function = catalog.find(name)
        catalog.check_count(name, function, len(arguments))
    return Apply(position, name, function, arguments, depth, tuple(spans))


def _unsupported(what: str, position: int) -> ExpressionError:
    return ExpressionError(
        "UNSUPPORTED_FEATURE", f"{what} not supported: an expression sees one record", position
    )


class Parser:
    def __init__(self, tokens: Tokens, timezone: str, variables: Variables) -> None:
        self.variables = variables
        self.tokens = tokens
        self.timezone = timezone

    def expression(self, least: int = 0) -> Node:
        with self.tokens:
            return self._operators(least)

    def _operators(self, least: int) -> Node:
        """An expression whose operators all have this precedence or a higher one."""
        tokens, start, most = self.tokens, self.tokens.peek(), len(_LEVELS)
        if least <= _NOT and start.key in ("not", "!"):
            left, most = _call(tokens.take().position, "not", [self.expression(_NOT)]), _NOT
        else:
            left = self._operand()
        while True:
            token = tokens.peek()
            if least <= _PREDICATE <= most and (predicate := self._predicate(left)):
                left, most = predicate, _NOT
            elif least <= (level := _PRECEDENCE.get(token.key, -1)) <= most:
                operands, spans = [left], [(start.position, token.position)]
                while (len(operands) == 1 or token.key in _RUNS) and tokens.accept(token.key):
                    first = tokens.peek().position
                    operands.append(self._operators(level + 1))
                    spans.append((first, tokens.peek().position))
                left = _call(
                    token.position, _RUNS.get(token.key, token.key), operands, spans * (token.key == "and")
                )
            else:
                return left

    def _predicate(self, subject: Node) -> Node | None:
        tokens, position = self.tokens, self.tokens.peek().position
        if tokens.accept("is"):
            negated, test = tokens.accept("not"), self._is(subject, position)
        elif tokens.peek(negated := tokens.at("not")).key in _PREDICATES:
            tokens.accept("not")
            keyword = tokens.take().key
            if (
                keyword in ("like", "ilike")
                and tokens.peek().key in ("any", "some", "all")
                and tokens.peek(1).key == "("
            ):
                joiner = "and" if tokens.take().key == "all" else "or"
                tests = [_call(position, keyword, [subject, pattern]) for pattern in self._list()]
                return _call(
                    position, joiner, [_call(position, "not", [test]) for test in tests] if negated else tests
                )
            test = _call(position, keyword, [subject, *self._operands_of(keyword)])
        else:
            return None
        return _call(position, "not", [test]) if negated else test

    def _is(self, subject: Node, position: int) -> Node:
        tokens = self.tokens
        if tokens.accept("null"):
            return _call(position, "isnull", [subject])
        if tokens.accept("distinct", "from"):
            return _call(position, "not", [_call(position, "<=>", [subject, self.expression(_VALUE)])])
        for keyword, truth in (("true", True), ("false", False), ("unknown", None)):
            if tokens.accept(keyword):
                return _call(position, "<=>", [subject, Literal(position, BOOLEAN, truth)])
        raise tokens.unexpected("NULL, TRUE, FALSE, UNKNOWN or DISTINCT FROM")

    def _operands_of(self, predicate: str) -> list[Node]:
        if predicate == "in":
            return self._list()
        operands = [self.expression(_VALUE)]
        if predicate == "between":
            self.tokens.expect("and")
        if predicate == "between" or (predicate in ("like", "ilike") and self.tokens.accept("escape")):
            operands.append(self.expression(_VALUE))
        return operands

    def _operand(self) -> Node:
        tokens, start = self.tokens, self.tokens.peek()
        if start.key in _PREFIXES and not (start.key == "-" and tokens.peek(1).kind == "number"):
            with tokens:
                return _call(tokens.take().position, _PREFIXES[start.key], [self._operand()])
        node = self._primary()
        while True:
            position = tokens.peek().position
            if tokens.accept("::"):
                node = _call(position, "cast", [node, self._type()])
            elif tokens.accept("."):
                node = self._member(node, Literal(position, STRING, tokens.name()), position)
            elif tokens.accept("["):
                node = self._member(node, self.expression(_VALUE), position)
                tokens.expect("]")
            else:
                return node

    def _is_path(self, node: Node) -> TypeGuard[Name]:
        return isinstance(node, Name)

    def _member(self, base: Node, key: Node, position: int) -> Node:
        if self._is_path(base) and isinstance(key, Literal) and key.type is STRING and not key.has_variable:
            if len(base.parts) >= MAX_NESTING:
                raise limit_exceeded(f"a field is nested more than {MAX_NESTING} deep", position)
            return Name(base.position, (*base.parts, key.value))
        return _call(position, "[]", [base, key])

    def _primary(self) -> Node:
        tokens, start, following = self.tokens, self.tokens.peek(), self.tokens.peek(1)
        with located(start.position):
            if literal := self._literal():
                written = tokens.text[start.position : tokens.peek().position]
                return Literal(start.position, *literal, bool(self.variables.used) and "${" in written)
        if start.key == "(":
            values = self._list(self._field)
            is_row = len(values) > 1 or isinstance(values[0], Aliased)
            return _call(start.position, "struct", values) if is_row else values[0]
        if start.kind not in ("word", "quoted"):
            raise tokens.unexpected("a value")
        # Keywords are not reserved: `case + 1` reads a field.
        opens_value = following.key in ("(", "*", "-") or following.kind not in ("symbol", "end")
        if start.key == "select" and opens_value:
            raise _unsupported("subqueries are", start.position)
        if (
            start.key == "case"
            and opens_value
            and following.key not in ("*", "is", "and", "or", *_PREDICATES)
        ):
            return self._case()
        name = tokens.name()
        if tokens.at("("):
            return self._function(name.lower(), start.position)
        if start.key in ("current_date", "current_timestamp"):
            return _call(start.position, start.key, [])
        return Name(start.position, (name,))

    def _literal(self) -> tuple[DataType, Any] | None:
        tokens, start = self.tokens, self.tokens.peek()
        if start.kind == "number" or start.key == "-":
            return number_literal("-" * tokens.accept("-") + tokens.take().text)
        if start.kind == "string":
            return STRING, self._strings()
        if start.key in _KEYWORD_VALUES:
            return _KEYWORD_VALUES[tokens.take().key]
        if start.key in TYPED_KEYWORDS and tokens.peek(1).kind == "string":
            return typed_literal(tokens.take().key, self._strings(), self.timezone)
        return self._interval() if start.key == "interval" else None

    def _strings(self) -> str:
        parts = []
        while self.tokens.peek().kind == "string":
            parts.append(string_literal(self.tokens.take().text, self.variables))
        return "".join(parts)

    def _interval(self) -> tuple[DataType, Any] | None:
        """None where `interval` is the name of a field."""
        tokens, length = self.tokens, 1
        while True:
            amount = length + (tokens.peek(length).key in ("+", "-"))
            unit = tokens.peek(amount + 1).key.removesuffix("s")
            if tokens.peek(amount).kind not in ("number", "string") or unit not in _UNITS:
                break
            length = amount + (4 if tokens.peek(amount + 2).key == "to" else 2)
        if length == 1 and tokens.peek(1).kind != "string":
            return None
        tokens.take()
        taken = [tokens.take() for _ in range(max(1, length - 1))]
        words = [
            f"'{string_literal(token.text, self.variables)}'" if "${" in token.text else token.text
            for token in taken
        ]
        return interval_literal(" ".join(words).replace("- ", "-", words[0] == "-"))

    def _case(self) -> Node:
        tokens, position = self.tokens, self.tokens.take().position
        subject = None if tokens.at("when") else self.expression()
        arguments: list[Node] = []
        while not arguments or tokens.at("when"):
            place = tokens.peek().position
            tokens.expect("when")
            test = self.expression()
            tokens.expect("then")
            arguments += [_call(place, "=", [subject, test]) if subject else test, self.expression()]
        if tokens.accept("else"):
            arguments.append(self.expression())
        tokens.expect("end")
        return _call(position, "case", arguments)

    def _function(self, name: str, position: int) -> Node:
        tokens = self.tokens
        if tokens.at("(", "select"):
            raise _unsupported("subqueries are", tokens.peek(1).position)
        with located(position):
            catalog.find(_WITH_UNIT.get(name, name))
        tokens.expect("(")
        name, arguments = (name, []) if tokens.at(")") else self._arguments(name)
        if not tokens.accept(")"):
            raise tokens.unexpected("',' or ')'")
        if name == "unix_timestamp" and not arguments:
            arguments = [_call(position, "current_timestamp", [])]
        if tokens.at("over"):
            raise _unsupported("windows are", tokens.peek().position)
        return _call(position, name, arguments)

    def _arguments(self, name: str) -> tuple[str, list[Node]]:
        """The function that is meant, and its arguments in the order that it takes them."""
        tokens, position = self.tokens, self.tokens.peek().position
        if name in ("cast", "try_cast"):
            value = self.expression()
            tokens.expect("as")
            return name, [value, self._type()]
        if name == "trim":
            return self._trim()
        if name == "extract" and tokens.peek(1).key == "from":
            field = Literal(position, STRING, self._strings() or tokens.name())
            tokens.expect("from")
            return name, [field, self.expression()]
        arguments = [self.expression(_VALUE) if name == "position" else self._argument(name)]
        for separator in _SEPARATORS.get(name, ()):
            if not tokens.accept(separator):
                break
            arguments.append(self.expression(_VALUE))
        while tokens.accept(","):
            arguments.append(self._argument(name))
        if name in _WITH_UNIT and len(arguments) == 3:
            if not (isinstance(unit := arguments[0], Name) and len(unit.parts) == 1):
                raise syntax_error("expected a unit without quotes, such as DAY", position)
            return _WITH_UNIT[name], [Literal(position, STRING, unit.parts[0].upper()), *arguments[1:]]
        return name, arguments

    def _trim(self) -> tuple[str, list[Node]]:
        tokens = self.tokens
        sided = tokens.peek().key in _TRIMS and tokens.peek(1).key not in (")", ",", ".", "[")
        name = _TRIMS[tokens.take().key] if sided else "btrim"
        first = [] if tokens.at("from") else [self.expression()]
        if not sided and not tokens.at("from"):
            return "trim", [*first, self.expression()] if tokens.accept(",") else first
        tokens.expect("from")
        text = self.expression()
        return name, [text, *first] if name == "btrim" else [*first, text]

    def _argument(self, function: str) -> Node:
        tokens, position = self.tokens, self.tokens.peek().position
        if tokens.peek(1).key == "=>":
            raise ExpressionError(
                "UNSUPPORTED_FEATURE", "named arguments are not supported; give them in order", position
            )
        length = 1
        if tokens.at("("):
            while tokens.peek(length + 1).key == ",":
                length += 2
            length += 2
        if tokens.peek(length).key != "->":
            return self._field(bare_names=True) if function == "struct" else self.expression()
        parameters = self._list(tokens.name) if length > 1 else [tokens.name()]
        tokens.expect("->")
        if len({name.lower() for name in parameters}) < len(parameters):
            raise syntax_error("a lambda's variables need different names", position)
        return self._arrow(position, parameters)

    def _arrow(self, position: int, parameters: Sequence[str]) -> Arrow:
        return Arrow(position, tuple(parameters), self.expression())

    def _field(self, bare_names: bool = False) -> Node:
        value = self.expression()
        named = self.tokens.accept("as") or (self.tokens.peek().kind in ("word", "quoted") and bare_names)
        return Aliased(value.position, value, self.tokens.name()) if named else value

    def _list(self, item: Callable[[], Any] | None = None) -> list[Any]:
        """One or more, in parentheses."""
        self.tokens.expect("(")
        items: list[Any] = []
        while not items or self.tokens.accept(","):
            items.append((item or self.expression)())
        self.tokens.expect(")")
        return items

    def _type(self) -> Node:
        """A type stands in the tree as a null of that type."""
        return Literal(self.tokens.peek().position, read_type(self.tokens), None)
