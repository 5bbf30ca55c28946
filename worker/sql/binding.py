"""Fits the arguments of a call to its function's declaration, and gets the code of the result."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from worker.records.types import NULL, describe
from worker.sql.call import Call, template_for
from worker.sql.code import Code, Lambda
from worker.sql.declare import AS_MAP, CONSTANT, EXACT, Checked, Parameter, Prepared, SqlFunction
from worker.sql.errors import ExpressionError


def fit(call: Call, parameter: Parameter, argument: Code) -> Code:
    """Casts an argument to its parameter's type, and prepares it if it is a pattern."""
    if EXACT in parameter.marks and argument.type not in (*parameter.types, NULL):
        raise call.wrong_type(argument, " or ".join(map(describe, parameter.types)))
    if AS_MAP in parameter.marks:
        argument = call.object_as_map(argument)
    if parameter.types:
        argument = call.implicit(argument, *parameter.types)
    if CONSTANT in parameter.marks and not argument.is_constant:
        raise not_constant(call, parameter)
    if (checked := parameter.marked(Checked)) and argument.is_constant and argument.value is not None:
        checked.check(argument.value)
    prepared = parameter.marked(Prepared)
    if not prepared or argument.value is None:
        return argument
    if argument.is_constant:
        return call.constant(argument.type, prepared.prepare(argument.value))
    return call.apply(argument.type, prepared.prepare, argument)


def not_constant(call: Call, parameter: Parameter) -> ExpressionError:
    return call.mismatch(f"needs a constant as its {parameter.name}")


def invoke(call: Call, function: SqlFunction, arguments: Sequence[Code | Lambda]) -> Code:
    """The arguments have been fitted."""
    settings = {name: setting.read(call.dialect) for name, setting in function.settings.items()}
    if function.is_rule:
        result: Code = function.body(call, *arguments, **settings)
        return replace(result, literal=False, name=result.name if call.name == "[]" else None)
    values = [argument for argument in arguments if isinstance(argument, Code)]
    checked = [not function.parameter(index).takes_null for index in range(len(values))]
    for parameter in function.parameters[len(values) :]:
        if not parameter.repeats:
            values.append(_default(call, parameter))
            checked.append(False)
    template = template_for(call.program, function.inline or function.body, len(values))
    if settings:
        keywords = [f"{name}={call.program.bind(value)}" for name, value in settings.items()]
        template = f"{template[:-1]}{', ' * bool(values)}{', '.join(keywords)})"
    nullable = None in function.result.marks
    return call.program.unless_null(function.result.types[0], template, values, checked, nullable)


def _default(call: Call, parameter: Parameter) -> Code:
    value: Any = parameter.default
    prepared = parameter.marked(Prepared)
    if prepared and isinstance(value, str):
        value = prepared.prepare(value)
    return call.constant(parameter.types[0], value)
