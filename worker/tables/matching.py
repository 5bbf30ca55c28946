"""When two values count as the same one: `42`, `42.0` and `"42"` do."""

from decimal import Decimal, InvalidOperation

from worker.records.types import BIGINT, DOUBLE, FLOAT, INT, SMALLINT, TINYINT, DecimalType
from worker.records.values import Spelled, Typed, Value
from worker.sql.digest import value_text

_NUMERIC = frozenset({TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE})
# Beyond this, writing out an exponent's zeros would take unbounded memory.
_LARGEST_EXPONENT = 400


def match_key(value: Value) -> str:
    """The text by which a value that is not null is compared. Equal numbers have the same one."""
    if type(value) is str:
        return value
    if type(value) is int:
        return str(value)
    if type(value) is Spelled:
        # The spelling is exact, where the double nearest to it could be another id.
        return number_key(bytes(value).decode())
    if type(value) is float or (
        isinstance(value, Typed) and (value.type in _NUMERIC or isinstance(value.type, DecimalType))
    ):
        return number_key(value_text(value))
    return value_text(value)


def number_key(spelling: str) -> str:
    try:
        number = Decimal(spelling)
    except InvalidOperation:
        return spelling
    if not number.is_finite() or abs(number.adjusted()) > _LARGEST_EXPONENT:
        return spelling
    digits = f"{number:f}" if number else "0"
    return digits.rstrip("0").rstrip(".") if "." in digits else digits
