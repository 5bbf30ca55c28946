"""Declares a user's Python function as a SQL function, with the types that its annotations give."""

import inspect
import json
import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, get_args, get_origin

from worker.records.conversion import to_record
from worker.records.errors import SetupError
from worker.records.types import NULL
from worker.sql import catalog
from worker.sql.batching import BatchFunction, Failed
from worker.sql.call import Call, template_for
from worker.sql.code import Code
from worker.sql.declare import UNTYPED, SqlFunction
from worker.sql.errors import ExpressionError
from worker.sql.json_text import encoder
from worker.sql.plugins import REGISTERED
from worker.sql.python_types import PythonType, python_type, without_none

_MISFIT = "returned a value that does not fit its annotation"


def register(body: Callable[..., Any], name: str, deterministic: bool, batch: bool) -> None:
    name = name.lower()
    _check_name(name, body)
    try:
        signature = inspect.signature(body, eval_str=True)
    except NameError as error:
        raise SetupError(f"an annotation of {name} names {error.name}, which is not imported") from None
    declared = list(signature.parameters.values())
    if inspect.iscoroutinefunction(body) or any(_needs_keyword(parameter) for parameter in declared):
        raise SetupError(f"{name} must be a plain function that takes its arguments in order")
    parameters = [
        parameter
        for parameter in declared
        if parameter.kind not in (parameter.KEYWORD_ONLY, parameter.VAR_KEYWORD)
    ]
    returned = signature.return_annotation
    if batch:
        if not parameters or parameters[0].default is not inspect.Parameter.empty:
            raise SetupError(f"{name} takes a batch, so it needs a first parameter without a default")
        parameters = [
            parameter.replace(annotation=_element(parameter.annotation, f"{parameter.name} of {name}"))
            for parameter in parameters
        ]
        returned = _element(returned, f"the result of {name}")
    kinds = [_argument_type(name, parameter) for parameter in parameters]
    result = python_type(returned)
    if result is None:
        raise SetupError(f"annotate the result of {name} with a type such as str, int or list[float]")
    write = partial(_written, result)
    guarded = BatchFunction(name, body, write, deterministic) if batch else _guarded(name, body, result)

    def rule(call: Call, *arguments: Code) -> Code:
        places = [min(index, len(parameters) - 1) for index in range(len(arguments))]
        values = [
            _for_python(call, argument, kinds[at]) for argument, at in zip(arguments, places, strict=True)
        ]
        checked = [not without_none(parameters[at].annotation)[1] for at in places]
        template = template_for(call.program, guarded, len(values))
        return call.program.unless_null(result.type, template, values, checked, nullable=True)

    marked = [
        parameter.replace(annotation=Annotated[Code, kind.type if kind else UNTYPED])
        for parameter, kind in zip(parameters, kinds, strict=True)
    ]
    first = inspect.Parameter("_call", inspect.Parameter.POSITIONAL_ONLY)
    rule.__signature__ = inspect.Signature([first, *marked])  # type: ignore[attr-defined]
    rule.__module__ = body.__module__
    # One without arguments would otherwise be called once, at load.
    REGISTERED[name] = SqlFunction(
        (name,), "Plugins", rule, True, deterministic and bool(parameters), batches=batch
    )


def _check_name(name: str, body: Callable[..., Any]) -> None:
    advice = 'give it another with @worker.function(name="…")'
    if not re.fullmatch(r"[^\W\d]\w*", name):
        raise SetupError(f"{name!r} cannot be the name of a SQL function; {advice}")
    if name in catalog.all_functions():
        raise SetupError(f"{name} is the name of a built-in function; {advice}")
    if name in REGISTERED and (module := REGISTERED[name].body.__module__) != body.__module__:
        raise SetupError(f"{name} is already a function of {module}; {advice}")


def _element(annotation: Any, what: str) -> Any:
    """The annotation of one record's value, given that of a batch's."""
    annotation, _ = without_none(annotation)
    if annotation is list:
        return Any
    if get_origin(annotation) is not list:
        raise SetupError(f"with batch=True, annotate {what} as a list, such as list[str]")
    return get_args(annotation)[0]


def _needs_keyword(parameter: inspect.Parameter) -> bool:
    return parameter.kind == parameter.KEYWORD_ONLY and parameter.default is parameter.empty


def _argument_type(name: str, parameter: inspect.Parameter) -> PythonType | None:
    """None for a parameter that takes any value, as JSON."""
    kind = python_type(parameter.annotation)
    if kind and kind.read:
        return kind
    annotation, _ = without_none(parameter.annotation)
    if getattr(annotation, "__origin__", annotation) not in (Any, dict, list):
        raise SetupError(f"annotate {parameter.name} of {name} with a type such as str, int or list[float]")
    return None


def _for_python(call: Call, argument: Code, kind: PythonType | None) -> Code:
    if kind:
        assert kind.read
        return argument if kind.is_native else call.apply(kind.type, kind.read, argument)
    write, encode = to_record(argument.type), encoder(call.dialect.timezone)
    return call.apply(NULL, lambda value: json.loads(encode(write(value) if write else value)), argument)


def _written(result: PythonType, value: Any) -> Any:
    try:
        return None if value is None else result.write(value)
    except (TypeError, ValueError, ArithmeticError):
        return Failed(_MISFIT)


def _guarded(name: str, body: Callable[..., Any], result: PythonType) -> Callable[..., Any]:
    write = result.write

    def guarded(*arguments: Any) -> Any:
        try:
            value = body(*arguments)
        except (Exception, SystemExit) as error:
            problem = f"raised {type(error).__name__}"
        else:
            try:
                return None if value is None else write(value)
            except (TypeError, ValueError, ArithmeticError):
                problem = _MISFIT
        # Raised out here, so that the user's exception, which may quote the record, is not attached.
        raise ExpressionError("FUNCTION_FAILED", f"'{name}' {problem}")

    return guarded
