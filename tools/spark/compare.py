"""Judges Tailrace's answer to a case against Spark's. The tests of the recorded cases use it too."""

import json
import math
import re
import traceback
from decimal import Decimal
from enum import Enum
from typing import NamedTuple

import worker
from tools.spark.groups import aggregate

# Java and the C library may round these differently in the last place.
_TRANSCENDENTAL = re.compile(
    r"(?i)\b(a?(sin|cos|tan)h?|cot|csc|sec|atan2|cbrt|exp|expm1|hypot|ln|log(10|1p|2)?|pow|power|degrees|radians)\("
)
_MICROSECONDS = re.compile(r"(T\d\d:\d\d:\d\d\.\d{3})\d{3}")


class Kind(Enum):
    SAME = "same"
    OTHER_ERROR = "both fail, with different error classes"
    UNTYPED_NULL = "same as Spark for an untyped null only"
    REFUSED = "refused"
    DIFFERENT = "silently different"
    CRASHED = "crashed"


class Verdict(NamedTuple):
    kind: Kind
    answer: str


def judge(case: dict) -> Verdict:
    """A case has `expr`, `record` or `rows`, perhaps `timezone`, and either `error` or `type` and `json`."""
    timezone = case.get("timezone", "UTC")
    try:
        if "rows" in case:
            answer = aggregate(case["expr"], case["rows"], timezone)
        else:
            answer = worker.evaluate(case["expr"], json.dumps(case["record"]), timezone=timezone)
    except worker.ExpressionError as error:
        if "error" not in case:
            return Verdict(Kind.REFUSED, str(error))
        return Verdict(
            Kind.SAME if error.code.split(".")[0] == case["error"] else Kind.OTHER_ERROR, str(error)
        )
    except Exception:
        return Verdict(Kind.CRASHED, traceback.format_exc(limit=-2))
    tolerance = 1e-14 if _TRANSCENDENTAL.search(case["expr"]) else 0
    agrees = "json" in case and _equal(_parse(case["json"]), _parse(answer), case["type"], tolerance)
    return Verdict(Kind.SAME if agrees else Kind.DIFFERENT, answer)


def _parse(text: str):
    return json.loads(text, parse_float=Decimal)


def _equal(theirs, ours, kind: str, tolerance: float) -> bool:
    if type(theirs) in (int, Decimal) and type(ours) in (int, Decimal):
        if type(theirs) is int and "decimal" not in kind:
            return type(ours) is int and theirs == ours
        if "double" in kind or "float" in kind:
            return math.isclose(theirs, ours, rel_tol=tolerance)
        return theirs == ours
    if type(theirs) is not type(ours):
        return False
    if isinstance(theirs, dict):
        return _equal(list(map(list, theirs.items())), list(map(list, ours.items())), kind, tolerance)
    if isinstance(theirs, list):
        return len(theirs) == len(ours) and all(
            _equal(*pair, kind, tolerance) for pair in zip(theirs, ours, strict=True)
        )
    if isinstance(theirs, str) and "timestamp" in kind:
        # Spark's to_json cuts timestamps to milliseconds.
        return theirs in (ours, _MICROSECONDS.sub(r"\1", ours))
    return theirs == ours
