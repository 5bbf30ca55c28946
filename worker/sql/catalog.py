"""Finds a function by its name, or says why there is none."""

import importlib
import pkgutil
from difflib import get_close_matches
from functools import cache

from worker.sql import functions
from worker.sql.declare import DECLARED, Function
from worker.sql.errors import ExpressionError

_NOT_SCALAR = {
    "an aggregate function": """
        any any_value approx_count_distinct approx_percentile array_agg avg bit_and bit_or bit_xor bool_and
        bool_or collect_list collect_set corr count count_if covar_pop covar_samp every first first_value
        grouping kurtosis last last_value listagg max max_by mean median min min_by mode percentile
        percentile_approx skewness some std stddev stddev_pop stddev_samp string_agg sum try_avg try_sum
        var_pop var_samp variance""",
    "a window function": "cume_dist dense_rank lag lead nth_value ntile percent_rank rank row_number window",
    "a generator": "explode explode_outer inline inline_outer json_tuple posexplode posexplode_outer stack",
}


@cache
def all_functions() -> dict[str, Function]:
    for module in pkgutil.iter_modules(functions.__path__):
        importlib.import_module(f"{functions.__name__}.{module.name}")
    return DECLARED


def find(name: str) -> Function:
    if function := all_functions().get(name):
        return function
    for kind, names in _NOT_SCALAR.items():
        if name in names.split():
            message = (
                f"'{name}' is {kind}, which is not supported: an expression gives one value for one record"
            )
            raise ExpressionError("UNSUPPORTED_FEATURE", message)
    nearest = get_close_matches(name, all_functions(), n=1, cutoff=0.75)
    advice = (
        f"did you mean '{nearest[0]}'?" if nearest else "docs/functions.md lists those that are supported"
    )
    raise ExpressionError("UNRESOLVED_ROUTINE", f"unknown function '{name}'; {advice}")


def check_count(name: str, function: Function, count: int) -> None:
    fixed = [parameter for parameter in function.parameters if not parameter.repeats]
    least, most = sum(not parameter.optional for parameter in fixed), len(fixed)
    repeats = most < len(function.parameters)
    if count < least or (count > most and not repeats):
        wanted = f"at least {least}" if repeats else str(most) if least == most else f"{least} to {most}"
        noun = "argument" if wanted in ("1", "at least 1") else "arguments"
        message = f"'{name}' takes {wanted} {noun}, not {count}: {function.signature(name)}"
        raise ExpressionError("WRONG_NUM_ARGS", message)
