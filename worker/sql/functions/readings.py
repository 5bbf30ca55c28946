"""Functions for what devices send: packed numbers, and positions."""

import math
import re
import struct
from contextlib import suppress
from decimal import Decimal
from typing import Annotated, Any

from worker.records.types import BIGINT, BINARY, DOUBLE, STRING, ArrayType, DecimalType
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import CONSTANT, Checked, Double, Family
from worker.sql.errors import ExpressionError, invalid_argument
from worker.sql.limits import reserve_elements

family = Family("Math")

EARTH_RADIUS_KM = 6371.0088

_LAYOUT = re.compile(r"[@=<>!]?(?:\s*[0-9]*[xbB?hHiIlLqQefd])+\s*")


def _packing(layout: str) -> struct.Struct:
    with suppress(struct.error):
        if _LAYOUT.fullmatch(layout):
            return struct.Struct(layout)
    raise invalid_argument(
        "'unpack' needs a layout such as '>hB', of the letters x b B ? h H i I l L q Q e f d"
    )


@family.rule()
def unpack(
    call: Call, data: Annotated[Code, BINARY], layout: Annotated[Code, STRING, CONSTANT, Checked(_packing)]
) -> Code:
    """The numbers at the start of some bytes, by a layout of Python's `struct`. Begin it with `>` or `<`
    for the byte order. The numbers are DOUBLE if any is, else DECIMAL(20,0) if any is a `Q`, else BIGINT.
    Too few bytes fail the record, and any beyond the layout are ignored.

    unpack(unbase64('AP8B'), '>hB') => [255,1]
    unpack(x'0000c03fff07', '<fxB') => [1.5,7.0]
    """
    packing = _packing(layout.value or "")
    letters = set(layout.value)
    is_wide = "Q" in letters or ("L" in letters and layout.value[0] not in "=<>!")
    number = float if letters & set("efd") else Decimal if is_wide else int

    def numbers(payload: bytes) -> list[Any]:
        if len(payload) < packing.size:
            message = f"'unpack' needs {packing.size} bytes for its layout, and the value has {len(payload)}"
            raise ExpressionError("PAYLOAD_TOO_SHORT", message)
        reserve_elements(len(values := packing.unpack_from(payload)))
        return [*map(number, values)]

    element = DOUBLE if number is float else DecimalType(20, 0) if is_wide else BIGINT
    return call.apply(ArrayType(element), numbers, data)


@family.function()
def distance_km(lat1: Double, lon1: Double, lat2: Double, lon2: Double) -> Double:
    """The distance between two positions in degrees, along a sphere of radius 6,371.0088 km.
    A latitude beyond 90 degrees fails the record.

    round(distance_km(48.8566, 2.3522, 51.5074, -0.1278), 1) => 343.6
    """
    if not (abs(lat1) <= 90 and abs(lat2) <= 90 and math.isfinite(lon2 - lon1)):
        raise invalid_argument("'distance_km' needs latitudes from -90 to 90, and finite longitudes")
    north, east = math.radians(lat2 - lat1), math.radians(lon2 - lon1)
    narrowing = math.cos(math.radians(lat1)) * math.cos(math.radians(lat2))
    haversine = math.sin(north / 2) ** 2 + narrowing * math.sin(east / 2) ** 2
    return 2 * EARTH_RADIUS_KM * math.asin(math.sqrt(min(haversine, 1.0)))
