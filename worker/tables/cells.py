"""Parses a cell's text into a typed value, however the spreadsheet's country writes numbers and dates."""

import math
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import cached_property
from typing import TypeAlias

from worker.records.conversion import to_record
from worker.records.types import (
    BOOLEAN,
    DATE,
    FLOATING,
    INTEGER_BITS,
    STRING,
    DataType,
    is_numeric,
    is_temporal,
)
from worker.records.values import Value
from worker.sql.casts import converter
from worker.sql.errors import ExpressionError
from worker.tables.layout import BadRow

CellReader: TypeAlias = Callable[[str], Value]
# Gives the texts of all the table's cells whose type passes the test.
Survey: TypeAlias = Callable[[Callable[[DataType], bool]], Iterable[str]]

_SPACERS = " '\u00a0\u202f\u2019"
_NUMBER = r"[-+]?(\d*|[1-9]\d{0,2}([%s]\d{3})+)([%s]\d*)?([eE][-+]?\d+)?"
_has_decimal_point = re.compile(_NUMBER % (_SPACERS + ",", ".")).fullmatch
_has_decimal_comma = re.compile(_NUMBER % (_SPACERS + ".", ",")).fullmatch
_TO_PLAIN = {".": str.maketrans("", "", _SPACERS + ","), ",": str.maketrans(",", ".", _SPACERS + ".")}

_year_first = re.compile(r"(\d{4})([-/.])(\d\d?)\2(\d\d?)([ T].*|)").fullmatch
_year_last = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})(,?[ T].*|)").fullmatch
_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    name[:length]: number for number, name in enumerate(_MONTH_NAMES.split(), 1) for length in (3, 4, 9)
}
_DAY, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[A-Za-z]{3,9})"
_NAMED_DATES = [
    re.compile(rf"(?:[A-Za-z]+, )?{first}[-./ ]+{second}[-./, ]+(?P<year>\d{{4}})(?P<time>,? .*|)")
    for first, second in ((_DAY, _MONTH), (_MONTH, _DAY))
]
_twelve_hours = re.compile(r" (0?[1-9]|1[0-2])(:[0-9:.]+)\s?([AP])M", re.IGNORECASE).fullmatch


def _whole(plain: str) -> str:
    """Rewrites `173.0` and `1.73E+02` as `173`, but not from twelve digits on, where digits were lost."""
    if re.fullmatch(r"[-+]?[0-9](\.[0-9]+)?[eE]\+?(0?[0-9]|10)", plain):
        plain = f"{Decimal(plain):f}"
    return re.sub(r"\.0*$", "", plain)


def caster(kind: DataType, timezone: str) -> CellReader:
    """Returns a function that casts text as SQL does, to a value that a record can hold."""
    cast, hold = converter(STRING, kind, timezone), to_record(kind)
    return (lambda text: hold(cast(text))) if hold else cast


class Conventions:
    """How one table writes numbers and dates. Where a cell can be read two ways, the other cells decide."""

    def __init__(self, survey: Survey, timezone: str, *, usual_mark: str | None) -> None:
        self._survey = survey
        self._timezone = timezone
        self._usual_mark = usual_mark

    def reader(self, column: str, kind: DataType) -> CellReader:
        """Returns the reader of a column's cells. An empty cell is null, and a bad one raises BadRow."""
        if kind is STRING:
            return str
        cast, tidy = caster(kind, self._timezone), self._tidier(kind)

        def read(text: str) -> Value:
            try:
                return cast(tidy(text)) if text else None
            except BadRow as problem:
                raise BadRow(f"the cell in column {column!r} {problem}") from None
            except ExpressionError:
                raise BadRow(f"the cell in column {column!r} {_not_of_type(kind)}") from None

        return read

    def _tidier(self, kind: DataType) -> Callable[[str], str]:
        if is_temporal(kind):
            return lambda text: self._iso_date(text) or _refuse(kind)
        if kind in INTEGER_BITS:
            return lambda text: text if text.isdigit() else _whole(self._plain(text, kind))
        return (lambda text: self._plain(text, kind)) if is_numeric(kind) else str

    def _plain(self, text: str, kind: DataType) -> str:
        """Rewrites a number with a decimal point, and nothing between its thousands."""
        text = text.replace("\u2212", "-")
        mark = _decimal_mark(text) or _refuse(kind)
        if mark == "?":
            mark = self._decide_mark("," if "," in text else "." if "." in text else None)
        plain = text.translate(_TO_PLAIN[mark])
        if kind in FLOATING and "e" in plain.lower() and not math.isfinite(converter(STRING, kind)(plain)):
            _refuse(kind)
        return plain

    def _decide_mark(self, separator: str | None) -> str:
        if separator is None:
            return "."
        if len(self._marks) == 1:
            return self._marks[0]
        if separator == self._usual_mark and not self._marks:
            return separator
        raise BadRow(
            f"has three digits after its {separator!r}, which could mark decimals or thousands, and the "
            "other cells do not settle which; leave out thousands separators, or add a 0 to the decimals"
        )

    @cached_property
    def _marks(self) -> list[str]:
        return list({".", ","}.intersection(map(_decimal_mark, self._survey(is_numeric))))

    def _iso_date(self, text: str) -> str | None:
        if found := _year_first(text):
            year, _, month, day, time = found.groups()
        elif found := _year_last(text):
            day, separator, month, year, time = found.groups()
            if separator != "." and int(day) != int(month) and not self._day_comes_first(found):
                day, month = month, day
        elif found := next(filter(None, (pattern.fullmatch(text) for pattern in _NAMED_DATES)), None):
            day, name, year, time = found.group("day", "month", "year", "time")
            month = str(_MONTHS.get(name.lower()))
        else:
            return None
        if clock := _twelve_hours(time := time.removeprefix(",")):
            time = f" {int(clock[1]) % 12 + 12 * (clock[3].upper() == 'P')}{clock[2]}"
        return f"{year}-{month}-{day}{time}"

    def _day_comes_first(self, date: re.Match[str]) -> bool:
        if len(orders := self._orders or _orders([date])) != 1:
            raise BadRow(
                "could start with the day or the month, and the other cells do not settle which; "
                "write dates like 2024-12-31"
            )
        return True in orders

    @cached_property
    def _orders(self) -> set[bool]:
        return _orders(filter(None, map(_year_last, self._survey(is_temporal))))


def _orders(dates: Iterable[re.Match[str]]) -> set[bool]:
    """Whether the day comes first, for each date that shows it."""
    return {int(date[1]) > 12 for date in dates if max(int(date[1]), int(date[3])) > 12}


def _decimal_mark(text: str) -> str | None:
    """The mark under which the text is a number, or "?" if it is one under both."""
    if _has_decimal_point(text):
        return "?" if _has_decimal_comma(text) else "."
    return "," if _has_decimal_comma(text) else None


def _not_of_type(kind: DataType) -> str:
    if is_temporal(kind):
        example = "2024-12-31" if kind is DATE else "2024-12-31 23:59:00"
    else:
        example = "true or false" if kind is BOOLEAN else "12" if kind in INTEGER_BITS else "12.5"
    return f"is not of the type {kind}; write it like {example}, empty it, or change `types`"


def _refuse(kind: DataType) -> str:
    raise BadRow(_not_of_type(kind))
