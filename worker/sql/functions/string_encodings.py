"""Strings: to and from bytes."""

import binascii
import codecs
import re
from base64 import encodebytes
from typing import Annotated

from worker.records.types import BINARY, STRING
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import Binary, Family, Prepared, String
from worker.sql.errors import ExpressionError
from worker.sql.functions.comparison import equal_null
from worker.sql.functions.conditional import case
from worker.sql.limits import reserve_text

family = Family("Strings")

_CHARSETS = ("us-ascii", "iso-8859-1", "utf-8", "utf-16be", "utf-16le", "utf-16", "utf-32")
_NOT_BASE64 = re.compile("[^A-Za-z0-9+/]+")


@family.function()
def base64(data: Binary) -> String:
    """In Base64, with a line break after every 76 characters.

    base64('pump') => "cHVtcA=="
    """
    reserve_text(len(data) * 4 // 3)
    return encodebytes(data).decode().rstrip().replace("\n", "\r\n")


@family.function()
def unbase64(text: String) -> Binary:
    """The bytes that a Base64 text stands for. Characters outside its alphabet are skipped.

    string(unbase64('cHVtcA==')) => "pump"
    """
    body, padded, rest = text.partition("=")
    digits = _NOT_BASE64.sub("", body)
    left_over = len(digits) % 4
    ends_well = left_over == 3 or (left_over == 2 and rest.startswith("="))
    if left_over == 1 or (padded and not ends_well) or _NOT_BASE64.sub("", rest):
        raise ExpressionError("CONVERSION_INVALID_INPUT", "'unbase64' was given text that is not Base64")
    return binascii.a2b_base64(digits + "==")


def _charset(name: str) -> str:
    if name.lower() not in _CHARSETS:
        listed = ", ".join(_CHARSETS).upper()
        raise ExpressionError("INVALID_PARAMETER_VALUE.CHARSET", f"the character set must be one of {listed}")
    return name.lower()


def _malformed(function: str) -> ExpressionError:
    return ExpressionError(
        "MALFORMED_CHARACTER_CODING", f"'{function}' met a value outside its character set"
    )


@family.function()
def encode(text: String, charset: Annotated[str, STRING, Prepared(_charset)]) -> Binary:
    """The bytes of a text in US-ASCII, ISO-8859-1, UTF-8, UTF-16BE, UTF-16LE, UTF-16 or UTF-32.

    hex(encode('é', 'ISO-8859-1')) => "E9"
    """
    if charset == "utf-16" and text:
        text = f"\ufeff{text}"
    try:
        data = text.encode(f"{charset}-be" if charset in ("utf-16", "utf-32") else charset)
    except UnicodeError:
        raise _malformed("encode") from None
    reserve_text(len(data))
    return data


def _decoded(data: bytes, name: str) -> str:
    charset = _charset(name)
    marks = {
        "utf-16": (codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE),
        "utf-32": (codecs.BOM_UTF32_BE, codecs.BOM_UTF32_LE),
    }.get(charset)
    try:
        return data.decode(f"{charset}-be" if marks and not data.startswith(marks) else charset)
    except UnicodeError:
        raise _malformed("decode") from None


@family.rule()
def decode(call: Call, value: Code, charset_or_search: Code, *results_and_searches: Code) -> Code:
    """With two arguments, the reverse of `encode`. With more, the result after the first search that equals
    the value, or else a last unpaired argument; here null equals null.

    decode(x'E9', 'ISO-8859-1') => "é"
    decode(2, 1, 'low', 2, 'high', 'unknown') => "high"
    """
    if results_and_searches:
        branches = [charset_or_search, *results_and_searches]
        branches[:-1:2] = [equal_null(call, value, search) for search in branches[:-1:2]]
        return case(call, *branches)
    charset = call.implicit(charset_or_search, STRING)
    if charset.is_constant and charset.value is not None:
        _charset(charset.value)
    return call.apply(STRING, _decoded, call.implicit(value, BINARY), charset)
