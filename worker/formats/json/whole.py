"""Decodes all of a JSON message, or says why it cannot be."""

import json
import re
from codecs import BOM_UTF8
from typing import Final

import msgspec

from worker.formats.json.mistakes import describe
from worker.records.errors import RecordError
from worker.records.values import NEGATIVE_ZERO, Record, Value, Verbatim

MAX_DEPTH: Final = 100
_TOO_DEEP = f"the value is nested more than {MAX_DEPTH} deep"

_decode: Final = msgspec.json.Decoder(float_hook=Verbatim).decode
_may_hold_negative_zero = re.compile(rb"-0(?![^,}\]\s])").search
# msgspec has no hook for integers, so the rare text with a `-0` is read a second time.
_decode_keeping_zeros = json.JSONDecoder(
    parse_float=Verbatim, parse_int=lambda text: NEGATIVE_ZERO if text == "-0" else int(text)
).decode


def decode_record(data: bytes, root: str | None = None) -> Record:
    """Decodes one JSON object in UTF-8 or, with `root`, any value as the field of that name."""
    record = decode_value(data) if root is None else {root: decode_value(data)}
    if not isinstance(record, dict):
        raise RecordError("INVALID_JSON", "the value is JSON, but not an object")
    return record


def decode_value(data: bytes, is_ordinary: bool = False) -> Value:
    """Decodes any one JSON value in UTF-8. An ordinary one is known not to be too deep, nor to hold `-0`."""
    if data[:3] == BOM_UTF8:
        data = b"   " + data[3:]  # Blanks in its place, so that an error still gives the right byte.
    try:
        value = _decode(data)
        if is_ordinary:
            return value
        if _may_hold_negative_zero(data):
            value = _decode_keeping_zeros(data.decode())
    except UnicodeDecodeError:
        problem = "the value is not UTF-8"
    except msgspec.DecodeError as error:
        problem = describe(data, str(error))
    except RecursionError:
        problem = _TOO_DEEP
    else:
        if (
            len(data) <= 2 * MAX_DEPTH
            or len(data) - len(data.translate(None, b"{[")) <= MAX_DEPTH
            or _is_shallow(value)
        ):
            return value
        problem = _TOO_DEEP
    # Raised out here, so that the parser's exception, which holds the data, is not its context.
    raise RecordError("INVALID_JSON", problem)


def _is_shallow(value: Value) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [item for item in level if item.__class__ is dict or item.__class__ is list]
        if not containers:
            return True
        level = [
            child
            for parent in containers
            for child in (parent.values() if parent.__class__ is dict else parent)
        ]
    return False
