"""Which casts Spark adds by itself, in ANSI mode."""

from collections.abc import Callable, Iterable

from worker.records.types import (
    BIGINT,
    DATE,
    DOUBLE,
    FLOATING,
    INTEGER_BITS,
    MAX_PRECISION,
    MIXED,
    NULL,
    STRING,
    TIMESTAMP,
    TIMESTAMP_NTZ,
    ArrayType,
    DataType,
    DecimalType,
    IntervalType,
    MapType,
    StructType,
    as_decimal,
    is_nested,
    is_numeric,
)
from worker.sql.decimals import fits_spark

_DATETIMES: list[DataType] = [DATE, TIMESTAMP_NTZ, TIMESTAMP]
_INTERVAL_UNITS = ["year", "month", "day", "hour", "minute", "second"]

Widening = Callable[[DataType, DataType], DataType | None]


def casts_implicitly(source: DataType, target: DataType) -> bool:
    """Whether a function that takes `target` may be given `source`."""
    return (source is STRING and not is_nested(target)) or _assignable(source, target)


def _assignable(source: DataType, target: DataType) -> bool:
    match source, target:
        case ArrayType(), ArrayType():
            return _assignable(source.element, target.element)
        case MapType(), MapType():
            return _assignable(source.key, target.key) and _assignable(source.value, target.value)
    return (
        source in (NULL, target)
        or (is_numeric(source) and is_numeric(target))
        or (source in _DATETIMES and target in _DATETIMES)
        or (target is STRING and not is_nested(source))
    )


def common_type(types: Iterable[DataType], case_sensitive: bool = False) -> DataType | None:
    """What the branches of a CASE or the elements of an array become. Text yields to any other leaf."""
    common: DataType | None = NULL
    for kind in types:
        common = common and _joined(common, kind, _wider, case_sensitive)
    return common


def tightest_type(left: DataType, right: DataType, case_sensitive: bool = False) -> DataType | None:
    """As `common_type`, but text is never converted and no decimal loses digits."""
    return _joined(left, right, _tightest, case_sensitive)


def common_type_without_text(types: Iterable[DataType], case_sensitive: bool = False) -> DataType | None:
    """As `common_type`, but text is never converted."""
    common: DataType | None = NULL
    for kind in types:
        common = common and _joined(common, kind, _wider_without_text, case_sensitive)
    return common


def _joined(left: DataType, right: DataType, widen: Widening, case_sensitive: bool) -> DataType | None:
    if right in (NULL, left):
        return left
    if left is NULL:
        return right
    if MIXED in (left, right):
        return MIXED
    match left, right:
        case ArrayType(), ArrayType():
            element = _joined(left.element, right.element, widen, case_sensitive)
            return element and ArrayType(element)
        case MapType(), MapType():
            key = _joined(left.key, right.key, _wider_without_text, case_sensitive)
            value = _joined(left.value, right.value, widen, case_sensitive)
            return key and value and MapType(key, value)
        case StructType(), StructType() if len(left.fields) == len(right.fields):
            fields = []
            for (name, first), (right_name, second) in zip(left.fields, right.fields, strict=True):
                same_name = name == right_name if case_sensitive else name.lower() == right_name.lower()
                if not (same_name and (field := _joined(first, second, widen, case_sensitive))):
                    return None
                fields.append((name, field))
            return StructType(tuple(fields))
    return None if is_nested(left) or is_nested(right) else widen(left, right)


def _tightest(left: DataType, right: DataType) -> DataType | None:
    if isinstance(left, DecimalType) != isinstance(right, DecimalType):
        if left in INTEGER_BITS or right in INTEGER_BITS:
            wider = _wider_decimal(as_decimal(left), as_decimal(right))
            return wider if wider in (left, right) else None
    elif left in INTEGER_BITS and right in INTEGER_BITS:
        return max(left, right, key=INTEGER_BITS.__getitem__)
    elif is_numeric(left) and is_numeric(right) and not isinstance(left, DecimalType):
        return DOUBLE
    elif left in _DATETIMES and right in _DATETIMES:
        return max(left, right, key=_DATETIMES.index)
    elif isinstance(left, IntervalType) and isinstance(right, IntervalType):
        units = sorted((left.start, left.end, right.start, right.end), key=_INTERVAL_UNITS.index)
        return IntervalType(units[0], units[-1]) if left.counts_months == right.counts_months else None
    return None


def _wider_without_text(left: DataType, right: DataType) -> DataType | None:
    has_decimal = isinstance(left, DecimalType) or isinstance(right, DecimalType)
    if not (has_decimal and is_numeric(left) and is_numeric(right)):
        return _tightest(left, right)
    if left in FLOATING or right in FLOATING:
        return DOUBLE
    return _wider_decimal(as_decimal(left), as_decimal(right))


def _wider(left: DataType, right: DataType) -> DataType | None:
    if STRING not in (left, right):
        return _wider_without_text(left, right)
    other = right if left is STRING else left
    if is_numeric(other):
        return BIGINT if other in INTEGER_BITS else DOUBLE
    return None if isinstance(other, IntervalType) else other


def _wider_decimal(left: DecimalType, right: DecimalType) -> DecimalType:
    whole = max(left.precision - left.scale, right.precision - right.scale)
    scale = max(left.scale, right.scale)
    if fits_spark(left, right):
        scale = min(scale, MAX_PRECISION - whole)
    return DecimalType(whole + scale, scale)
