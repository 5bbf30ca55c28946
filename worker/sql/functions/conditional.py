"""Choosing between values. A branch that is not taken is not computed, so it cannot fail."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, NoReturn

from worker.records.types import BOOLEAN, DOUBLE, FLOAT, INT, NULL, STRING
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import DECIDES, PASSES, Family
from worker.sql.errors import ExpressionError
from worker.sql.functions.comparison import compare, isnotnull

operators = Family("Operators")
family = Family("Conditionals")

Floating = Annotated[Code, DOUBLE, FLOAT]
Tested = Annotated[Code, DECIDES]
Choice = Annotated[Code, PASSES]

# Python nests each `else` within the one before, and only so deep.
_MOST_NESTED_BRANCHES = 50


@operators.rule()
def case(call: Call, *parts: Code) -> Code:
    """The value of the first branch whose condition is true, else that of ELSE, else null.

    CASE WHEN 1 > 2 THEN 'a' WHEN 2 > 1 THEN 'b' END => "b"
    CASE 3 WHEN 1 THEN 'one' ELSE 'many' END => "many"
    """
    otherwise = parts[-1] if len(parts) % 2 else call.constant(NULL, None)
    return _choose(call, parts[:-1:2], [*parts[1::2], otherwise])


@family.rule()
def if_(call: Call, condition: Tested, then: Choice, otherwise: Choice) -> Code:
    """`then` if the condition is true, and `otherwise` if it is false or null.

    if(1 < 2, 'a', 'b') => "a"
    """
    return _choose(call, [condition], [then, otherwise])


@family.rule()
def coalesce(call: Call, value: Choice, *others: Choice) -> Code:
    """The first value that is not null.

    coalesce(NULL, 1, 2) => 1
    """
    values = call.unify(value, *others)
    certain = next((index for index, choice in enumerate(values) if not choice.nullable), len(values) - 1)
    last, found = values[certain], call.program.variable()
    tests = " or ".join(f"({found} := {choice.source}) is not None" for choice in values[:certain])
    source = f"({found} if {tests} else {last.source})" if tests else last.source
    return Code(last.type, source, last.nullable, absent=all(choice.absent for choice in values))


@family.rule("ifnull")
def nvl(call: Call, value: Choice, fallback: Choice) -> Code:
    """The value, or the fallback if it is null.

    nvl(NULL, 'none') => "none"
    """
    return coalesce(call, value, fallback)


@family.rule()
def nvl2(call: Call, value: Tested, if_present: Choice, if_null: Choice) -> Code:
    """One of two results, by whether the value is null.

    nvl2(NULL, 2, 1) => 1
    """
    return if_(call, isnotnull(call, value), if_present, if_null)


@family.rule()
def nullif(call: Call, value: Choice, unwanted: Tested) -> Code:
    """The value, or null if it equals the unwanted one.

    nullif('', '') => null
    """
    computed, again = call.program.share(value)
    equal = compare(call, "==", again, unwanted).source
    test = equal if value.is_simple else f"({computed}, {equal})[1]"
    return Code(value.type, f"(None if {test} else {again.source})", absent=value.absent)


@family.rule()
def nullifzero(call: Call, number: Code) -> Code:
    """The number, or null if it is zero.

    nullifzero(0) => null
    """
    return nullif(call, number, replace(call.constant(INT, 0), literal=True))


@family.rule()
def zeroifnull(call: Call, number: Code) -> Code:
    """The number, or zero if it is null.

    zeroifnull(NULL) => 0
    """
    return coalesce(call, number, call.constant(INT, 0))


@family.rule()
def nanvl(call: Call, number: Floating, fallback: Floating) -> Code:
    """The number, or the fallback if it is NaN.

    nanvl(double('NaN'), 123) => 123.0
    """
    number, fallback = call.unify(number, fallback)
    computed, again = call.program.share(number)
    source = f"({fallback.source} if {computed} != {again.source} else {again.source})"
    return Code(number.type, source, number.nullable or fallback.nullable)


@family.rule()
def raise_error(call: Call, message: Annotated[Code, STRING]) -> Code:
    """Fails the record. Only a constant message is reported: any other might hold record contents.

    if(1 > 0, 'fine', raise_error('negative')) => "fine"
    """
    is_safe = message.is_constant and message.value and not call.program.variables.quoted_in(message.value)
    shown = message.value if is_safe else f"{call.name}() failed the record"

    def fail(_: str | None) -> NoReturn:
        raise ExpressionError("USER_RAISED_EXCEPTION", shown)

    return call.apply_to_nulls(NULL, fail, message)


@family.rule()
def assert_true(call: Call, condition: Tested, message: Annotated[Code | None, STRING] = None) -> Code:
    """Null if the condition is true. Otherwise it fails the record, as `raise_error` does.

    assert_true(0 < 1) => null
    """
    failure = raise_error(call, message or call.constant(STRING, None))
    return if_(call, condition, call.constant(NULL, None), failure)


def _choose(call: Call, conditions: Sequence[Code], values: Sequence[Code]) -> Code:
    """There is one value more than there are conditions."""
    for condition in conditions:
        if condition.type is not BOOLEAN and (
            condition.type is not NULL or (condition.literal and call.name == "case")
        ):
            raise call.wrong_type(condition, "a BOOLEAN condition")
    *chosen, otherwise = values = call.unify(*values)
    branches = [(condition.source, value.source) for condition, value in zip(conditions, chosen, strict=True)]
    if len(branches) <= _MOST_NESTED_BRANCHES:
        source = f"({''.join(f'{value} if {test} else ' for test, value in branches)}{otherwise.source})"
    else:
        source = (
            f"({''.join(f'{test} and [{value}] or ' for test, value in branches)}[{otherwise.source}])[0]"
        )
    return Code(otherwise.type, source, any(value.nullable for value in values))
