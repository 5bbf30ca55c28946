"""Tests what a field's values look like, such as times, ids, quantities or positions, for `init`."""

import re
from collections.abc import Callable, Collection
from itertools import islice

from worker.records.values import Value
from worker.sql.detectors import DESCRIPTIONS, KINDS, kinds_in

_DECIMAL = r"[-+]?\d+(?:\.\d+)?"
_DATE = r"\d{4}[-/]\d\d[-/]\d\d|\d\d?[./]\d\d?[./]\d{4}|(?:\w{3}, )?\d\d? [A-Z][a-z]{2} \d{4}"
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?(?: ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?))?"

is_time = re.compile(rf"(?:{_DATE})(?:[T ]{_CLOCK})?|{_CLOCK}").fullmatch
is_number = re.compile(rf"{_DECIMAL}(?:[eE][-+]?\d{{1,2}})?", re.ASCII).fullmatch
# With a unit, or a decimal comma: `0.06s`, `21,5 °C`, `120/80`.
is_quantity = re.compile(
    r"[-+]?\d{1,6}(?:[.,]\d+)?(?: ?[a-zA-Zµ°%][a-zA-Z/²³]{0,4})?|\d{1,3}/\d{1,3}"
).fullmatch
is_position = re.compile(r" ?[-+]?\d{1,3}\.\d+ ?, ?[-+]?\d{1,3}\.\d+ ?", re.ASCII).fullmatch
has_position = re.compile(r"(?<![\d.])\d{1,3}\.\d{3,}[°NS]{0,2}[,;/ ] ?[-+]?\d{1,3}\.\d{3}").search
# One word with a digit in it, or a run of hexadecimal pairs: a UUID, a MAC, a VIN, `pump-7`.
is_id = re.compile(r"(?=.*\d)[\w:.#-]{2,80}|(?:[0-9A-Fa-f]{2}[:-]?){6,}").fullmatch
is_json = re.compile(r"\s*[{\[].*[}\]]\s*", re.DOTALL).fullmatch
# Up to three words, of which none is a link or has two digits in a row.
is_label = re.compile(r"(?!.*(?:\d\d|//|@))[^\s]{0,40}(?: [^\s]{1,20}){0,2}").fullmatch
is_product = re.compile(r"(?!.*(?:[0-9A-Fa-f]{7}|//|@))[^\s]{0,40}(?: [^\s]{1,20}){0,2}").fullmatch

# Enough of a field's distinct values to tell what most of them are.
_ENOUGH = 500


def most(values: Collection[Value], test: Callable[[Value], object]) -> bool:
    tested = list(islice(values, _ENOUGH))
    return 2 * sum(map(bool, map(test, tested))) > len(tested)


def personal_form(values: Collection[Value]) -> str | None:
    """What the audit would say that some of the values look like."""
    kinds = kinds_in("\n".join(map(str, values)))
    return DESCRIPTIONS[min(kinds, key=KINDS.index)] if kinds else None


def is_epoch(number: float) -> bool:
    """Whether it is a time between 2001 and 2039, in seconds or down to nanoseconds."""
    return any(1e9 <= number / scale < 2.2e9 for scale in (1, 1e3, 1e6, 1e9))


def are_degrees(numbers: Collection[float], decimals: int) -> bool:
    """Whether all could be latitudes or longitudes, and most have that many decimals or more."""
    return all(abs(number) <= 180 for number in numbers) and most(
        numbers, lambda number: round(number, decimals - 1) != number
    )


def is_inhabited(degrees: Collection[float]) -> bool:
    """Whether some degrees are large enough to be a place. Small ones would lie in the Gulf of Guinea."""
    return max(map(abs, degrees)) > 5


def are_position_pairs(numbers: Collection[float]) -> bool:
    """Whether pairs of these numbers are precise degrees, or coarser ones that keep to one region."""
    return is_inhabited(numbers) and are_degrees(numbers, 3 if _is_regional(numbers) else 4)


def are_position_triples(numbers: Collection[float]) -> bool:
    """Whether they are degrees in one region, with a coarser height. Three axes under gravity are smaller."""
    precise = [number for number in numbers if round(number, 3) != number]
    if 2 * len(precise) <= len(numbers):
        return False
    return 15 < max(map(abs, precise)) <= 180 and _is_regional(precise)


def _is_regional(degrees: Collection[float]) -> bool:
    low, high = min(degrees), max(degrees)
    return high - low > 6 and all(number - low < 3 or high - number < 3 for number in degrees)


def are_birthdays(times: Collection[str]) -> bool:
    """Whether most of the dates lie between 1900 and 2010, and so are not a stream's own times."""
    years = [int(found[0]) for text in times if (found := re.search(r"\b(?:19|20)\d\d\b", text))]
    return most(years, lambda year: 1900 < year < 2010 and year != 1970)
