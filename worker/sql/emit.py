"""Wraps a compiled expression in a function from record values to a record value."""

import re
import reprlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from worker.records.conversion import Converter, from_record, to_record
from worker.records.errors import RecordError
from worker.records.recoded import STRUCT_DECIMAL, as_struct_decimal, is_decimal_struct, raw_type
from worker.records.types import BOOLEAN, DOUBLE, NULL, STRING, DataType, describe, is_nested
from worker.records.values import Value
from worker.sql import limits
from worker.sql.budget import Budget, active_budget
from worker.sql.code import Code, Program
from worker.sql.compiler import Compiler, FieldCode
from worker.sql.dialect import Dialect
from worker.sql.errors import ExpressionError
from worker.sql.flow import Flow
from worker.sql.raw_digests import RecodedReferences
from worker.sql.syntax.tree import Node
from worker.sql.treatment import AS_IS, HASHED
from worker.sql.variables import Variables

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
    # A quicker `convert`, for where the digits that a DOUBLE cannot hold do not matter.
    round: Converter | None = None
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


_AS_NUMBER = Form(STRUCT_DECIMAL, nullable=True, convert=as_struct_decimal)


@dataclass(frozen=True)
class Emitter:
    text: str
    tree: Node
    references: Sequence[tuple[str, ...]]
    dialect: Dialect
    condition: bool
    variables: Variables
    spends: bool
    treatments: Flow

    def for_types(self, types: Sequence[DataType]) -> CompiledExpression:
        return self.emit([Form.of(kind) for kind in types])

    def emit(
        self, forms: Sequence[Form], otherwise: Callable[..., Value] | None = None
    ) -> CompiledExpression:
        """Values that fail a guard are passed on to `otherwise`."""
        try:
            return self._with_raw_digests(forms, otherwise)
        except ExpressionError:
            # An object that holds a decimal is read as that number wherever an object will not do.
            numbers = [_AS_NUMBER if is_decimal_struct(form.type) else form for form in forms]
            if _AS_NUMBER not in numbers:
                raise
            return self._emit(numbers, otherwise)

    def _with_raw_digests(
        self, forms: Sequence[Form], otherwise: Callable[..., Value] | None
    ) -> CompiledExpression:
        treatments = [*map(self.treatments.get, self.references)]
        if self.dialect.feeds_digest and self._emit(forms, otherwise).type is STRING:
            treatments = [HASHED] * len(treatments)
        recoded = RecodedReferences([form.type for form in forms], treatments)
        if not (recoded.hashed or recoded.passed):
            return self._emit(forms, otherwise)

        def retyped(changes: Iterable[tuple[int, DataType | None]]) -> CompiledExpression:
            new = {at: Form.of(kind) for at, kind in changes if kind}
            return self._emit([new.get(at, form) for at, form in enumerate(forms)], otherwise)

        try:
            compiled = self._emit(forms, otherwise)
        except ExpressionError as error:
            # As `md5(id)` does, it may take only the raw value. Then any other value fails as it would have.
            try:
                compiled = retyped((at, raw_type(forms[at].type)) for at in recoded.hashed)
            except ExpressionError:
                raise error from None
            compiled = replace(compiled, function=_unless_any(recoded.hashed, compiled.function, error))
        function = recoded.hashing_raw(compiled.function, lambda changes: retyped(changes).function)
        return replace(compiled, function=recoded.keeping_raw(function))

    @limits.within_stack()
    def _emit(self, forms: Sequence[Form], otherwise: Callable[..., Value] | None) -> CompiledExpression:
        fields = [form.field(number) for number, form in enumerate(forms, 1)]
        program = Program(self.variables)
        compiler = Compiler(self.dialect, dict(zip(self.references, fields, strict=True)), program)
        with self.variables.concealed():
            result = compiler.visit(self.tree, {})
        precise = program.needs_digits or AS_IS in self.treatments.values() or is_nested(result.type)
        if self.condition:
            check_condition(result.type)
        used = set(re.findall(r"\w+", "".join([result.source, *compiler.parts])))
        names = [field.untyped.source for field in fields]
        parameters, lines = ", ".join(names), []
        if guards := [form.guard.format(name) for form, name in zip(forms, names, strict=True) if form.guard]:
            lines += [f"if not ({' and '.join(guards)}):", f"    return otherwise({parameters})"]
        if self.spends:
            lines += ["if active_budget() is None:", f"    return Budget().run(itself, {parameters})"]
        for form, field in zip(forms, fields, strict=True):
            if form.convert and field.typed.source in used:
                convert = program.bind(form.convert if precise else form.round or form.convert)
                lines.append(f"{field.typed.source} = {convert}({field.untyped.source})")
        lines += _returning(program, result, precise)
        program.namespace.update(
            RecordError=RecordError,
            Budget=Budget,
            active_budget=active_budget,
            otherwise=otherwise,
            unexpected=_unexpected,
        )
        body = "\n".join(f"        {line}" for line in lines)
        source = "".join(compiler.parts) + _FUNCTION.format(parameters=parameters, body=body)
        comment = self._legend(forms, program, used)
        secret = bool(self.variables.used)
        function = program.namespace["itself"] = program.define("expression", source, comment, secret)
        return CompiledExpression(
            result.type, comment if secret else comment + source, function, result.nullable
        )

    def _legend(self, forms: Sequence[Form], program: Program, used: set[str]) -> str:
        lines = [self.text]
        for number, (names, form) in enumerate(zip(self.references, forms, strict=True), 1):
            lines.append(f"field_{number}: {'.'.join(names)}, {describe(form.type)}")
        if self.variables.used:
            lines.append("The code is not shown, since it holds values from the environment.")
        for name, value in program.namespace.items():
            if name in used and isinstance(value, str) and not self.variables.used:
                lines.append(f"{name}: {reprlib.repr(value)}")
        return "".join(f"# {' '.join(line.split())}\n" for line in lines)


def _unless_any(
    positions: Sequence[int], function: Callable[..., Value], error: ExpressionError
) -> Callable[..., Value]:
    def evaluate(*values: Value) -> Value:
        if any(values[at] is not None for at in positions):
            raise ExpressionError(error.code, error.message)
        return function(*values)

    return evaluate


def check_condition(kind: DataType) -> None:
    if kind not in (BOOLEAN, NULL):
        message = f"a condition must be true or false, not {describe(kind)}; compare it with something"
        raise ExpressionError("DATATYPE_MISMATCH", message)


def _returning(program: Program, result: Code, precise: bool) -> list[str]:
    write = to_record(result.type)
    if write is None:
        return [f"return {result.source}"]
    written = f"{program.bind(write)}(result)"
    if result.type is DOUBLE:
        is_plain = "type(result) is float and " if precise else "result and " * result.nullable
        written = f"result if {is_plain}1e-3 <= result < 1e7 else {written}"
    return [f"result = {result.source}", f"return {written}"]


def _unexpected(cause: str) -> ExpressionError:
    """Python's own messages quote values, so only the class of its exception is passed on."""
    return ExpressionError("INTERNAL_ERROR", f"the expression could not be computed ({cause})")
