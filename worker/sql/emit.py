"""Wraps a compiled expression in a function from record values to a record value."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from worker.records.conversion import TYPE_OF_CLASS, from_record, to_record
from worker.records.errors import RecordError
from worker.records.types import BIGINT, BOOLEAN, DOUBLE, NULL, DataType, describe
from worker.records.values import Spelled, Value
from worker.sql import limits
from worker.sql.code import Code, Program
from worker.sql.compiler import Compiler, Field
from worker.sql.dialect import Dialect
from worker.sql.errors import ExpressionError
from worker.sql.syntax.tree import Node

_FUNCTION = """\
def expression({parameters}):
    try:
{body}
    except RecordError:
        raise
    except Exception as error:
        cause = type(error).__name__
    raise unexpected(cause)
"""


@dataclass(frozen=True)
class Specialised:
    """An expression for one combination of the types that it reads."""

    type: DataType
    source: str
    function: Callable[..., Value]


@dataclass(frozen=True)
class Emitter:
    tree: Node
    references: Sequence[tuple[str, ...]]
    dialect: Dialect
    condition: bool

    def for_types(self, types: Sequence[DataType]) -> Specialised:
        """Takes any record values of these types, or None."""
        fields = [
            self._field(index, kind, True, kind not in (NULL, BOOLEAN)) for index, kind in enumerate(types, 1)
        ]
        return self._emit(fields, [from_record(kind) for kind in types])

    def for_classes(self, classes: Sequence[type], otherwise: Callable[..., Value]) -> Specialised:
        """Takes scalars of exactly these classes, so tests for no null. Huge integers go to `otherwise`."""
        fields = [
            self._field(index, TYPE_OF_CLASS.get(kind, BIGINT), kind is type(None), kind is Spelled)
            for index, kind in enumerate(classes, 1)
        ]
        integers = [field.untyped.source for field in fields if field.typed.type is BIGINT]
        return self._emit(fields, [float] * len(fields), integers, otherwise)

    @staticmethod
    def _field(number: int, kind: DataType, nullable: bool, converted: bool) -> Field:
        untyped = Code(NULL, f"field_{number}", nullable)
        name = f"typed_{number}" if converted else untyped.source
        return Field(untyped, Code(kind, name, nullable, absent=kind is NULL))

    def _emit(
        self,
        fields: Sequence[Field],
        converters: Sequence[Callable[[Value], object]],
        integers: Sequence[str] = (),
        otherwise: Callable[..., Value] | None = None,
    ) -> Specialised:
        compiler = Compiler(self.dialect, dict(zip(self.references, fields, strict=True)))
        program, result = compiler.program, compiler.visit(self.tree, {})
        if self.condition:
            check_condition(result.type)
        used = set(re.findall(r"\w+", "".join([result.source, *compiler.parts])))
        parameters = ", ".join(field.untyped.source for field in fields)
        lines = []
        if integers:
            fit = " and ".join(f"{-(2**63)} <= {name} < {2**63}" for name in integers)
            lines += [f"if not ({fit}):", f"    return otherwise({parameters})"]
        for field, convert in zip(fields, converters, strict=True):
            if field.typed.source != field.untyped.source and field.typed.source in used:
                lines.append(f"{field.typed.source} = {program.bind(convert)}({field.untyped.source})")
        if any(callable(program.namespace.get(name)) for name in used):
            lines.append("budget.spent = 0")
        lines += _returning(program, result)
        program.namespace.update(
            RecordError=RecordError, budget=limits.budget, otherwise=otherwise, unexpected=_unexpected
        )
        body = "\n".join(f"        {line}" for line in lines)
        source = "".join(compiler.parts) + _FUNCTION.format(parameters=parameters, body=body)
        return Specialised(result.type, source, program.define("expression", source))


def check_condition(kind: DataType) -> None:
    if kind not in (BOOLEAN, NULL):
        message = f"a condition must be true or false, not {describe(kind)}; compare it with something"
        raise ExpressionError("DATATYPE_MISMATCH", message)


def _returning(program: Program, result: Code) -> list[str]:
    write = to_record(result.type)
    if write is None:
        return [f"return {result.source}"]
    written = f"{program.bind(write)}(result)"
    if result.type is DOUBLE:
        written = f"result if {'result and ' * result.nullable}1e-3 <= result < 1e7 else {written}"
    return [f"result = {result.source}", f"return {written}"]


def _unexpected(cause: str) -> ExpressionError:
    """Python's own messages quote values, so only the class of its exception is passed on."""
    return ExpressionError("INTERNAL_ERROR", f"the expression could not be computed ({cause})")
