"""Wraps a compiled expression in a function from record values to a record value."""

import re
import reprlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from worker.records.conversion import Converter, from_record, to_record
from worker.records.errors import RecordError
from worker.records.types import BOOLEAN, DOUBLE, NULL, DataType, describe
from worker.records.values import Value
from worker.sql import limits
from worker.sql.code import Code, Program
from worker.sql.compiler import Compiler, FieldCode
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
class CompiledExpression:
    """An expression for one combination of the types that it reads."""

    type: DataType
    source: str
    function: Callable[..., Value]
    nullable: bool


@dataclass(frozen=True)
class Form:
    """What generated code may assume of a field's value, and how it makes it into a value of its type."""

    type: DataType
    nullable: bool = False
    convert: Converter | None = None
    # Source that is true of `{0}` if the value does have this form.
    guard: str | None = None

    @classmethod
    def of(cls, kind: DataType) -> "Form":
        """Any record value of this type, or None."""
        return cls(kind, nullable=True, convert=None if kind in (NULL, BOOLEAN) else from_record(kind))

    def field(self, number: int) -> FieldCode:
        untyped = Code(NULL, f"field_{number}", self.nullable)
        name = f"typed_{number}" if self.convert else untyped.source
        return FieldCode(untyped, Code(self.type, name, self.nullable, absent=self.type is NULL))


@dataclass(frozen=True)
class Emitter:
    text: str
    tree: Node
    references: Sequence[tuple[str, ...]]
    dialect: Dialect
    condition: bool

    def for_types(self, types: Sequence[DataType]) -> CompiledExpression:
        return self.emit([Form.of(kind) for kind in types])

    @limits.within_stack()
    def emit(
        self, forms: Sequence[Form], otherwise: Callable[..., Value] | None = None
    ) -> CompiledExpression:
        """Values that fail a guard are passed on to `otherwise`."""
        fields = [form.field(number) for number, form in enumerate(forms, 1)]
        compiler = Compiler(self.dialect, dict(zip(self.references, fields, strict=True)))
        program, result = compiler.program, compiler.visit(self.tree, {})
        if self.condition:
            check_condition(result.type)
        used = set(re.findall(r"\w+", "".join([result.source, *compiler.parts])))
        names = [field.untyped.source for field in fields]
        parameters, lines = ", ".join(names), []
        if guards := [form.guard.format(name) for form, name in zip(forms, names, strict=True) if form.guard]:
            lines += [f"if not ({' and '.join(guards)}):", f"    return otherwise({parameters})"]
        for form, field in zip(forms, fields, strict=True):
            if form.convert and field.typed.source in used:
                lines.append(f"{field.typed.source} = {program.bind(form.convert)}({field.untyped.source})")
        if any(callable(program.namespace.get(name)) for name in used):
            lines.append("budget.spent = 0")
        lines += _returning(program, result)
        program.namespace.update(
            RecordError=RecordError, budget=limits.budget, otherwise=otherwise, unexpected=_unexpected
        )
        body = "\n".join(f"        {line}" for line in lines)
        source = "".join(compiler.parts) + _FUNCTION.format(parameters=parameters, body=body)
        comment = self._legend(forms, program, used)
        function = program.define("expression", source, comment)
        return CompiledExpression(result.type, comment + source, function, result.nullable)

    def _legend(self, forms: Sequence[Form], program: Program, used: set[str]) -> str:
        lines = [self.text]
        for number, (names, form) in enumerate(zip(self.references, forms, strict=True), 1):
            lines.append(f"field_{number}: {'.'.join(names)}, {describe(form.type)}")
        for name, value in program.namespace.items():
            if name in used and isinstance(value, str):
                lines.append(f"{name}: {reprlib.repr(value)}")
        return "".join(f"# {' '.join(line.split())}\n" for line in lines)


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
