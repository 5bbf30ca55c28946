"""Finds a function by its name, or says why there is none."""

import importlib
import pkgutil
from difflib import get_close_matches
from functools import cache

from worker.extras import missing_extra
from worker.sql import functions, plugins
from worker.sql.aggregates import catalog as aggregates
from worker.sql.declare import DECLARED, SqlFunction
from worker.sql.errors import ExpressionError
from worker.sql.unsupported import refusal


@cache
def all_functions() -> dict[str, SqlFunction]:
    for module in pkgutil.iter_modules(functions.__path__):
        importlib.import_module(f"{functions.__name__}.{module.name}")
    return DECLARED


def find(name: str) -> SqlFunction:
    if function := all_functions().get(name) or plugins.find(name):
        if function.extra and (advice := missing_extra(*function.extra)):
            raise ExpressionError("MISSING_EXTRA", f"'{name}' {advice}")
        if function.load:
            function.load()
        return function
    if name in aggregates.BY_NAME:
        message = (
            f"'{name}' is an aggregate function, which works only in the `fields` of an `aggregate` step"
        )
        raise ExpressionError("UNSUPPORTED_FEATURE", message)
    if reason := refusal(name):
        raise ExpressionError("UNSUPPORTED_FEATURE", reason)
    nearest = get_close_matches(name, [*all_functions(), *plugins.REGISTERED], n=1, cutoff=0.75)
    advice = f"did you mean '{nearest[0]}'?" if nearest else "docs/reference/functions.md lists them all"
    raise ExpressionError("UNRESOLVED_ROUTINE", f"unknown function {name!r}; {advice}")


def check_count(name: str, function: SqlFunction, count: int) -> None:
    fixed = [parameter for parameter in function.parameters if not parameter.repeats]
    least, most = sum(not parameter.optional for parameter in fixed), len(fixed)
    repeats = most < len(function.parameters)
    if count < least or (count > most and not repeats):
        wanted = f"at least {least}" if repeats else str(most) if least == most else f"{least} to {most}"
        noun = "argument" if wanted in ("1", "at least 1") else "arguments"
        message = f"'{name}' takes {wanted} {noun}, not {count}: {function.signature(name)}"
        raise ExpressionError("WRONG_NUM_ARGS", message)
