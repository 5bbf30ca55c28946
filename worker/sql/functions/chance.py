"""Functions that give another value each time."""

import random
import string
from typing import Annotated
from uuid import uuid4

from worker.records.types import BIGINT, DOUBLE, INT, NULL, STRING
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import CONSTANT, Family, String
from worker.sql.errors import invalid_argument
from worker.sql.functions.arithmetic import decimal_operands, numeric
from worker.sql.limits import reserve_text

family = Family("Random values")

Seed = Annotated[Code | None, CONSTANT]


@family.rule("random", deterministic=False)
def rand(call: Call, seed: Seed = None) -> Code:
    """A number from 0 up to 1, evenly spread. With a seed, the series starts again whenever the worker does.

    rand() < 1 => true
    """
    return call.apply(DOUBLE, _generator(call, seed).random)


@family.rule(deterministic=False)
def randn(call: Call, seed: Seed = None) -> Code:
    """A number from the standard normal distribution.

    abs(randn()) < 100 => true
    """
    return call.apply(DOUBLE, _generator(call, seed).gauss)


@family.function(deterministic=False)
def uuid() -> String:
    """A random UUID.

    length(uuid()) => 36
    """
    return str(uuid4())


@family.rule(deterministic=False)
def uniform(
    call: Call, least: Annotated[Code, CONSTANT], bound: Annotated[Code, CONSTANT], seed: Seed = None
) -> Code:
    """A number from `least` up to `bound`, evenly spread. It is an integer if both are.

    uniform(10, 20) BETWEEN 10 AND 19 => true
    """
    least, bound = call.unify(*decimal_operands(call, numeric(call, least), numeric(call, bound)))
    draw = call.apply(
        DOUBLE, _generator(call, seed).uniform, call.cast(least, DOUBLE), call.cast(bound, DOUBLE)
    )
    return call.cast(draw, least.type)


@family.rule(deterministic=False, spends=True)
def randstr(call: Call, length: Annotated[Code, INT, CONSTANT], seed: Seed = None) -> Code:
    """So many random letters and digits. They are no secret: for that, use `uuid`.

    length(randstr(8)) => 8
    """
    if length.value is not None and length.value < 0:
        raise invalid_argument("'randstr' needs a length that is not negative")
    choices = _generator(call, seed).choices

    def text(count: int) -> str:
        reserve_text(count)
        return "".join(choices(string.ascii_letters + string.digits, k=count))

    return call.apply(STRING, text, length)


@family.rule(deterministic=False)
def shuffle(call: Call, array: Code, seed: Seed = None) -> Code:
    """The array in a random order.

    sort_array(shuffle(array(1, 2, 3))) => [1,2,3]
    """
    sample = _generator(call, seed).sample
    return call.apply(call.array_type(array), lambda elements: sample(elements, len(elements)), array)


def _generator(call: Call, seed: Code | None) -> random.Random:
    if seed and seed.type not in (INT, BIGINT, NULL):
        raise call.wrong_type(seed, "an integer as its seed")
    return random.Random((seed.value or 0) if seed else None)
