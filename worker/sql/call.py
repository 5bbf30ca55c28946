"""What a rule works with while it types one call and writes its code."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from worker.records.conversion import from_record, to_record, value_type
from worker.records.types import (
    DATE,
    DOUBLE,
    NULL,
    STRING,
    TIMESTAMP,
    TIMESTAMP_NTZ,
    ArrayType,
    DataType,
    MapType,
    StructType,
    describe,
    is_nested,
)
from worker.sql import casts, coercion
from worker.sql.calendar.text import special_time
from worker.sql.code import Code, Program
from worker.sql.dialect import Dialect
from worker.sql.errors import ExpressionError

# A function of the arguments' values, or Python source with `{0}`, `{1}`... in their places.
Implementation = Callable[..., Any] | str


def template_for(program: Program, implementation: Implementation, count: int) -> str:
    if isinstance(implementation, str):
        return implementation
    return f"{program.bind(implementation)}({', '.join(f'{{{index}}}' for index in range(count))})"


@dataclass(frozen=True, slots=True)
class Call:
    name: str
    dialect: Dialect
    program: Program

    def constant(self, kind: DataType, value: Any) -> Code:
        return self.program.constant(kind, value)

    def apply(
        self, result: DataType, implementation: Implementation, *arguments: Code, nullable: bool = False
    ) -> Code:
        """Null if any argument is null. `nullable` says that the implementation may return None itself."""
        template = template_for(self.program, implementation, len(arguments))
        return self.program.unless_null(result, template, arguments, [True] * len(arguments), nullable)

    def apply_to_nulls(
        self, result: DataType, implementation: Implementation, *arguments: Code, nullable: bool = True
    ) -> Code:
        """As `apply`, but the implementation is given nulls too."""
        template = template_for(self.program, implementation, len(arguments))
        return self.program.unless_null(result, template, arguments, [False] * len(arguments), nullable)

    def cast(self, code: Code, target: DataType) -> Code:
        """As `CAST(code AS target)`."""
        if code.type == target:
            return code
        if code.type is NULL:
            return Code(target, code.source, True, code.value, absent=code.absent)
        if epoch := self.special_time(code, target):
            return epoch
        convert = self.converter(code.type, target)
        if convert is casts.unchanged:
            return Code(target, code.source, code.nullable, code.value, absent=code.absent)
        if code.is_constant:
            try:
                return self.constant(target, None if code.value is None else convert(code.value))
            except ExpressionError:
                pass  # It fails the records that reach it, which may be none.
        return self.apply(target, convert, code, nullable=casts.may_give_null(code.type, target))

    def converter(self, source: DataType, target: DataType, lenient: bool = False) -> casts.Converter:
        self.program.needs_digits |= source is DOUBLE or is_nested(source)
        return casts.converter(source, target, self.dialect.timezone, lenient)

    def special_time(self, code: Code, target: DataType) -> Code | None:
        """Spark reads a few words, such as 'epoch', as times where they are constants."""
        if not (isinstance(code.value, str) and target in (DATE, TIMESTAMP, TIMESTAMP_NTZ)):
            return None
        return None if (time := special_time(code.value)) is None else self.constant(target, time)

    def implicit(self, code: Code, *accepted: DataType) -> Code:
        """Casts an argument as Spark does for a function that takes these types: the first that works."""
        if code.type in accepted:
            return code
        for target in accepted:
            if coercion.casts_implicitly(code.type, target):
                return self.cast(code, target)
        raise self.wrong_type(code, " or ".join(map(describe, accepted)))

    def common_type(self, *types: DataType) -> DataType:
        """The type that all of these widen to."""
        common = coercion.common_type(types, self.dialect.case_sensitive)
        if common is None:
            listed = " and ".join(dict.fromkeys(describe(kind) for kind in types if kind is not NULL))
            raise self.mismatch(f"cannot mix {listed}; cast one of them")
        return common

    def unify(self, *codes: Code) -> list[Code]:
        """Casts all of them to their common type."""
        common = self.common_type(*(code.type for code in codes))
        return [self.cast(code, common) for code in codes]

    def array_type(self, code: Code) -> ArrayType:
        """The type of an argument that must be an array. An untyped null passes for one."""
        if isinstance(code.type, ArrayType):
            return code.type
        if code.type is NULL:
            return ArrayType(NULL)
        raise self.wrong_type(code, "an ARRAY")

    def map_type(self, code: Code) -> MapType:
        """The type of an argument that must be a map. An untyped null passes for one."""
        if isinstance(code.type, MapType):
            return code.type
        if code.type is NULL:
            return MapType(NULL, NULL)
        raise self.wrong_type(code, "a MAP")

    def object_as_map(self, code: Code, values: DataType | None = None) -> Code:
        """Makes a struct into a map, whose values are typed as an array's would be. Leaves anything else."""
        if not isinstance(code.type, StructType):
            return code
        kind = MapType(STRING, values or value_type(field for _, field in code.type.fields))
        write, read = to_record(code.type) or casts.unchanged, from_record(kind)
        return self.apply(kind, lambda struct: read(write(struct)), code)

    def wrong_type(self, code: Code, expected: str) -> ExpressionError:
        return self.mismatch(f"needs {expected}, not {describe(code.type)}")

    def mismatch(self, problem: str) -> ExpressionError:
        return ExpressionError("DATATYPE_MISMATCH", f"'{self.name}' {problem}")
