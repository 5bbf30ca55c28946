"""`to_number` and `to_char`, whose formats look like `$99,999.00S`."""

import re
from base64 import b64encode
from decimal import Decimal
from typing import Annotated

from worker.records.types import (
    BINARY,
    DATE,
    DOUBLE,
    FLOAT,
    FLOATING,
    INTEGER_BITS,
    MAX_PRECISION,
    STRING,
    TIMESTAMP,
    TIMESTAMP_NTZ,
    DataType,
    DecimalType,
    as_decimal,
)
from worker.sql.calendar.formatting import formatter
from worker.sql.call import Call
from worker.sql.casts import null_on_error
from worker.sql.code import Code
from worker.sql.decimals import fitter
from worker.sql.declare import CONSTANT, Checked, Family
from worker.sql.errors import ExpressionError
from worker.sql.functions.string_encodings import decoded
from worker.sql.functions.time_arguments import zone_of

family = Family("Strings")

_FORMAT = re.compile(r"(MI|S)?(\$?)([09]+(?:,[09]+)*)?(?:(\.)([09]*))?(PR|MI|S)?")
_SIGNS = {"S": "[+-]?", "MI": "-?", "PR": ">?", None: ""}
# What Spark casts a value that is no DECIMAL to.
_AS_DECIMAL: dict[DataType, DecimalType] = {FLOAT: DecimalType(14, 7), DOUBLE: DecimalType(30, 15)}
_BINARY_FORMATS = {
    "base64": lambda data: b64encode(data).decode(),
    "hex": lambda data: data.hex().upper(),
    "utf-8": lambda data: decoded(data, "utf-8"),
}


class _NumberFormat:
    def __init__(self, written: str) -> None:
        found = _FORMAT.fullmatch(written.upper().replace("G", ",").replace("D", "."))
        if not found or not (found[3] or found[5]) or (found[1] and found[1] == found[6]):
            message = "a number's format has digits 0 or 9, and may have , . $ and a sign, as in S$9,999.00"
            raise ExpressionError("INVALID_FORMAT", message)
        self._before, self._dollar, whole, self._point, fraction, self._after = found.groups()
        self._groups: list[str] = whole.split(",") if whole else []
        self._width, scale = sum(map(len, self._groups)), len(fraction or "")
        if self._width + scale > MAX_PRECISION:
            raise ExpressionError("DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION", "a format has at most 38 digits")
        self.type = DecimalType(self._width + scale, scale)
        self._shape = re.compile(
            ("(<?)" if self._after == "PR" else "()")
            + _SIGNS[self._before]
            + re.escape(self._dollar)
            + "([0-9,]*+)"
            + (rf"(?:\.([0-9]{{0,{scale}}}))?" if self._point else "()")
            + _SIGNS[self._after]
        )

    def parse(self, text: str) -> Decimal:
        text = "".join(text.split())
        found = self._shape.fullmatch(text)
        if not (text and found and self._fits(found[2]) and bool(found[1]) == text.endswith(">")):
            message = "the text does not fit the number's format; try_to_number gives null"
            raise ExpressionError("INVALID_FORMAT.MISMATCH_INPUT", message)
        sign = "-" if (text.count("-") + len(found[1])) % 2 else ""
        return fitter(self.type)(Decimal(f"{sign}0{found[2].replace(',', '')}.{found[3] or ''}"))

    def _fits(self, whole: str) -> bool:
        given = whole.split(",") if whole else []
        missing = len(self._groups) - len(given)
        return missing >= 0 and all(
            len(digits) == len(group) if group[0] == "0" else len(digits) <= len(group)
            for group, digits in zip(self._groups, [""] * missing + given, strict=True)
        )

    def format(self, number: Decimal) -> str:
        whole, _, fraction = f"{number.copy_abs():f}".partition(".")
        whole, fraction = whole.lstrip("0"), fraction.rstrip("0")
        if len(whole) > self._width or len(fraction) > self.type.scale:
            whole, fraction = "#" * self._width, "#" * self.type.scale
        is_negative = number < 0
        text, whole = "", whole.rjust(self._width)
        for index, group in enumerate(self._groups):
            digits, whole = whole[: len(group)], whole[len(group) :]
            if index:
                text += "," if text[-1].isdigit() else " "
            text += digits.replace(" ", "0") if group[0] == "0" else digits
        prefix = "<" * (is_negative and self._after == "PR") + _sign(self._before, is_negative)
        if self._point:
            text = text[:-1] + "0" if text.endswith(" ") and (self._dollar or not prefix.strip()) else text
            text += "." + fraction.ljust(self.type.scale, "0") if self.type.scale else " "
        # A sign stands next to the digits, but a dollar keeps its place.
        text = prefix + "$" + text if self._dollar else (prefix + text.lstrip(" ")).rjust(len(prefix + text))
        sign = _sign(self._after, is_negative)
        if sign.strip():
            return (text.rstrip(" ") + sign).ljust(len(text) + 1)
        return text + sign


def _sign(style: str | None, is_negative: bool) -> str:
    return {"S": ("+", "-"), "MI": (" ", "-"), "PR": ("  ", ">"), None: ("", "")}[style][is_negative]


@family.rule("try_to_number")
def to_number(
    call: Call,
    text: Annotated[Code, STRING],
    format_: Annotated[Code, STRING, CONSTANT, Checked(_NumberFormat)],
) -> Code:
    """Reads a DECIMAL by a format. In it `9` is an optional digit and `0` a required one, `,` or `G` a
    separator, `.` or `D` the point, `$` itself, `S` a sign, `MI` a minus, and `PR` brackets that mean minus.
    The `try_` form gives null for text that does not fit.

    to_number('$12,454.8-', '$99,999.9S') => -12454.8
    """
    if format_.value is None:
        return call.constant(DecimalType(10, 0), None)
    layout, is_try = _NumberFormat(format_.value), call.name.startswith("try_")
    return call.apply(
        layout.type, null_on_error(layout.parse) if is_try else layout.parse, text, nullable=is_try
    )


@family.rule("to_varchar")
def to_char(call: Call, value: Code, format_: Annotated[Code, STRING]) -> Code:
    """Writes a number by a format of `to_number`, a time as `date_format` does, or bytes as `base64`, `hex`
    or `utf-8`. A number with too many digits, also after the point, becomes `#` signs.

    to_char(-12454.8, '99,999.00S') => "12,454.80-"
    to_char(DATE '2024-03-01', 'dd.MM.y') => "01.03.2024"
    """
    if value.type in (DATE, TIMESTAMP, TIMESTAMP_NTZ):
        zone = zone_of(call)
        if format_.is_constant and format_.value is not None:
            formatter(format_.value)
        time = call.cast(value, TIMESTAMP)
        return call.apply(STRING, lambda instant, pattern: formatter(pattern)(instant, zone), time, format_)
    if not format_.is_constant:
        raise call.mismatch("needs a constant as the format of a number or of bytes")
    if format_.value is None:
        return call.constant(STRING, None)
    if value.type is BINARY:
        if not (write := _BINARY_FORMATS.get(format_.value.lower().strip())):
            raise ExpressionError("INVALID_PARAMETER_VALUE", "the formats of bytes are base64, hex and utf-8")
        return call.apply(STRING, write, value)
    if value.type in INTEGER_BITS or value.type in FLOATING:
        value = call.cast(value, _AS_DECIMAL.get(value.type) or as_decimal(value.type))
    elif not isinstance(value.type, DecimalType):
        value = call.implicit(value, DecimalType(MAX_PRECISION, 18))
    return call.apply(STRING, _NumberFormat(format_.value).format, value)
