"""Types a tree for one combination of field types, and writes it as one Python expression."""

import re
from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass, replace

from worker.records.names import fold
from worker.records.types import BINARY, MIXED, NULL, STRING, DataType, MapType, is_nested
from worker.sql import catalog, limits
from worker.sql.binding import fit, invoke
from worker.sql.budget import Budget
from worker.sql.call import Call
from worker.sql.code import Code, Lambda, Program
from worker.sql.declare import PASSES, UNTYPED
from worker.sql.dialect import Dialect
from worker.sql.errors import ExpressionError, located
from worker.sql.syntax.tree import Aliased, Apply, Arrow, Literal, Name, Node, unwind

# Python refuses source that is nested 200 deep, so a part with more brackets than this becomes a function.
_MOST_BRACKETS = 80
# A longer constant is built anew for each record, within the limits, and not kept in every specialisation.
_LONGEST_CONSTANT = 10_000
# These put an argument into their result as it is.
_CONTAINING = ("array", "array_repeat", "array_append", "array_prepend", "struct", "named_struct", "case")

Scope = Mapping[str, Code]


@dataclass(frozen=True)
class FieldCode:
    """The variables that hold a reference: as the record has it, and converted to its type."""

    untyped: Code
    typed: Code


class Compiler:
    def __init__(
        self, dialect: Dialect, fields: Mapping[tuple[str, ...], FieldCode], program: Program
    ) -> None:
        self.dialect = dialect
        self.program = program
        self.parts: list[str] = []
        self._fields = fields
        self.calls = 0
        self._budget = Budget()

    def visit(self, node: Node, scope: Scope) -> Code:
        match node:
            case Literal():
                return replace(self.program.constant(node.type, node.value), literal=True)
            case Name():
                return self._name(node, scope)
            case Aliased():
                return replace(self.visit(node.value, scope), name=node.name)
        assert isinstance(node, Apply), "a lambda is only ever an argument"
        innermost, outer = unwind(node)
        result = self._call(innermost, [], scope)
        for enclosing in outer:
            result = self._call(enclosing, [result], scope)
        return result

    def apply(self, node: Apply, arguments: Sequence[Code | Lambda]) -> Code:
        call, function = Call(node.name, self.dialect, self.program), node.function
        fitted = list(arguments)
        for index, argument in enumerate(arguments):
            if isinstance(argument, Code):
                with located(node.arguments[index].position):
                    as_text = argument.type is MIXED and not _moves(node, index)
                    value = call.cast(argument, STRING) if as_text else argument
                    fitted[index] = fit(call, function.parameter(index), value)
        with located(node.position):
            result = invoke(call, function, fitted)
            if isinstance(result.type, MapType) and result.type.key is MIXED:
                raise call.mismatch("needs keys of one type; cast them")
        folds = function.deterministic and not function.batches
        if folds and all(isinstance(operand, Code) and operand.is_constant for operand in fitted):
            return self._folded(result)
        return result

    def count_call(self, node: Apply) -> None:
        self.calls += 1
        if self.calls > limits.MAX_CALLS:
            raise limits.limit_exceeded(
                f"the expression has more than {limits.MAX_CALLS:,} calls", node.position
            )

    def _call(self, node: Apply, arguments: list[Code | Lambda], scope: Scope) -> Code:
        self.count_call(node)
        for index in range(len(arguments), len(node.arguments)):
            argument = node.arguments[index]
            if isinstance(argument, Arrow):
                arguments.append(_Lambda(self, node.name, argument, scope))
            elif isinstance(argument, Name) and UNTYPED in node.function.parameter(index).marks:
                arguments.append(self._name(argument, scope, untyped=True))
            else:
                arguments.append(self.visit(argument, scope))
        try:
            result = self.apply(node, arguments)
        except ExpressionError:
            # A missing field has no type, so `reverse(a)` was taken for text although `a` may be an array.
            untyped = [_without_type(argument) for argument in arguments]
            if untyped == arguments:
                raise
            result = self.apply(node, untyped)
        return self._set_apart(result, scope) if result.source.count("(") > _MOST_BRACKETS else result

    def _name(self, node: Name, scope: Scope, untyped: bool = False) -> Code:
        code = scope.get(fold(node.parts[0], self.dialect.case_sensitive))
        if code is None:
            field = self._fields[node.parts]
            code = field.untyped if untyped else field.typed
        else:
            for part in node.parts[1:]:
                with located(node.position):
                    call = Call("[]", self.dialect, self.program)
                    code = invoke(call, catalog.find("[]"), [code, call.constant(STRING, part)])
        return replace(code, name=node.parts[-1])

    def _folded(self, code: Code) -> Code:
        if code.is_constant:
            return code
        try:
            value = self._budget.run(eval, code.source, self.program.namespace, {})
        except Exception:  # It fails the records that reach it, which may be none.
            return code
        if isinstance(value, Sized) and len(value) > _LONGEST_CONSTANT:
            return code
        return replace(self.program.constant(code.type, value), name=code.name)

    def _set_apart(self, code: Code, scope: Scope) -> Code:
        visible = {variable.source for variable in scope.values()}
        used = dict.fromkeys(re.findall(r"\b(?:field|typed|item)_\d+\b", code.source))
        variables = ", ".join(name for name in used if name in visible or not name.startswith("item"))
        header = f"{self.program.variable('part')}({variables})"
        self.parts.append(f"def {header}:\n    return {code.source}\n\n")
        return replace(code, source=header)


def _moves(node: Apply, index: int) -> bool:
    """Whether the call only moves this argument. Any other reads a value of a mixed array as its text."""
    is_entry = node.name == "map" and index % 2 == 1
    return is_entry or node.name in _CONTAINING or PASSES in node.function.parameter(index).marks


def _without_type(argument: Code | Lambda) -> Code | Lambda:
    return replace(argument, type=NULL) if isinstance(argument, Code) and argument.absent else argument


@dataclass(frozen=True)
class _Lambda:
    compiler: Compiler
    function: str
    node: Arrow
    scope: Scope

    @property
    def arity(self) -> int:
        return len(self.node.parameters)

    def bind(self, *parameters: DataType, returns: DataType | None = None) -> Code:
        compiler, program = self.compiler, self.compiler.program
        if len(parameters) != self.arity:
            message = f"this lambda of '{self.function}' takes {len(parameters)} variables, not {self.arity}"
            raise ExpressionError("INVALID_LAMBDA_FUNCTION_CALL", message, self.node.position)
        variables = {
            fold(name, compiler.dialect.case_sensitive): Code(kind, program.variable("item"))
            for name, kind in zip(self.node.parameters, parameters, strict=True)
        }
        body = compiler.visit(self.node.body, {**self.scope, **variables})
        limits.check_type(body.type)
        call = Call(self.function, compiler.dialect, program)
        body = call.cast(body, returns) if returns else body
        if body.type in (STRING, BINARY, MIXED) or is_nested(body.type):
            body = call.apply_to_nulls(body.type, limits.counted, body)
        names = ", ".join(variable.source for variable in variables.values())
        return Code(body.type, f"(lambda {names}: {body.source})", nullable=False)
