"""The quick arithmetic of `bucket` and `geohash`, against exact fractions."""

import math
import random
from decimal import Decimal
from fractions import Fraction

import pytest

from worker.sql.expression import Expression


def around(number):
    return math.nextafter(number, -math.inf), number, math.nextafter(number, math.inf)


@pytest.mark.parametrize("width", ["0.1", "0.1D", "0.003", "2.5", "7", "1E3", "1E-9", "0.3333333333333333D"])
def test_a_bucket_of_a_double_follows_its_digits_at_any_size(width):
    chance, step = random.Random(1), Fraction(Decimal(width.rstrip("D")))
    bucket = Expression(f"bucket(x, {width})").evaluate
    for _ in range(600):
        count = chance.randint(-1000, 1000) * 10 ** chance.randrange(15) + chance.randrange(2)
        for number in (*around(float(count * step)), float(count * step) * chance.random()):
            found = bucket(number)
            expected = float(Fraction(Decimal(repr(number))) // step * step)
            assert repr(getattr(found, "value", found)) == repr(expected), number


def test_a_bucket_of_an_integer_starts_at_or_below_it():
    bucket = Expression("bucket(n, 10)").evaluate
    assert [*map(bucket, [-11, -10, -1, 0, 9, 10, 2**63 - 1])] == [-20, -10, -10, 0, 0, 10, 2**63 - 8]


def test_a_geohash_changes_exactly_at_the_edge_of_a_cell():
    chance, geohash = random.Random(1), Expression("geohash(lat, 0, 12)").evaluate
    for _ in range(500):
        below, edge, above = map(geohash, around(chance.randrange(1, 2**30) * 180 / 2**30 - 90))
        assert below < edge == above
