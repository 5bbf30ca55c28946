"""Functions that give another value each time."""

import random
from typing import Annotated
from uuid import uuid4

from worker.records.types import BIGINT, DOUBLE, INT, NULL
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import CONSTANT, Family, String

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


def _generator(call: Call, seed: Code | None) -> random.Random:
    if seed and seed.type not in (INT, BIGINT, NULL):
        raise call.wrong_type(seed, "an integer as its seed")
    return random.Random((seed.value or 0) if seed else None)
