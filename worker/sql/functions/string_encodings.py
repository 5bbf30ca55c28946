"""Strings: to and from bytes."""

import binascii
import codecs
import re
from base64 import b32decode, b32encode, encodebytes
from collections.abc import Callable
from typing import Annotated

from worker.records.types import BINARY, BOOLEAN, STRING
from worker.sql.call import Call
from worker.sql.casts import null_on_error
from worker.sql.code import Code
from worker.sql.declare import CONSTANT, Binary, Family, Prepared, String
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


def decoded(data: bytes, name: str) -> str:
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
    return call.apply(STRING, decoded, call.implicit(value, BINARY), charset)


@family.function()
def to_base32(data: Binary) -> String:
    """In Base32.

    to_base32('pump') => "OB2W24A="
    """
    reserve_text(len(data) * 8 // 5)
    return b32encode(data).decode()


@family.function()
def from_base32(text: String) -> Binary:
    """The bytes that a Base32 text stands for. Characters outside its alphabet are skipped.

    string(from_base32('OB2W24A=')) => "pump"
    """
    digits = re.sub("[^A-Za-z2-7]+", "", text.partition("=")[0])
    return b32decode(digits + "A" * (-len(digits) % 8), casefold=True)[: len(digits) * 5 // 8]


@family.rule("try_to_binary")
def to_binary(
    call: Call, text: Annotated[Code, STRING], format_: Annotated[Code, STRING, CONSTANT] | None = None
) -> Code:
    """The bytes that a text stands for in `hex`, which is the default, `base64` or `utf-8`.
    The `try_` form gives null for bad text.

    string(to_binary('70756D70')) => "pump"
    try_to_binary('a!', 'base64') => null
    """
    name, is_try = format_.value if format_ else "hex", call.name.startswith("try_")
    read = _BINARY_READERS.get(str(name).lower())
    if name is None or (is_try and not read):
        return call.constant(BINARY, None)
    if not read:
        raise call.mismatch("has the formats hex, base64 and utf-8")
    return call.apply(BINARY, null_on_error(read) if is_try else read, text, nullable=is_try)


def _from_hex(text: str) -> bytes:
    if not re.fullmatch("[0-9A-Fa-f]*", text):
        raise ExpressionError("CONVERSION_INVALID_INPUT", "the text is not hex; try_to_binary gives null")
    return bytes.fromhex("0" * (len(text) % 2) + text)


def _from_base64(text: str) -> bytes:
    if re.search(r"[^A-Za-z0-9+/=\s]", text):
        raise ExpressionError("CONVERSION_INVALID_INPUT", "the text is not Base64; try_to_binary gives null")
    return unbase64(text)


_BINARY_READERS: dict[str, Callable[[str], bytes]] = {
    "hex": _from_hex,
    "base64": _from_base64,
    "utf-8": str.encode,
    "utf8": str.encode,
}


@family.rule("try_validate_utf8")
def validate_utf8(call: Call, data: Annotated[Code, STRING, BINARY]) -> Code:
    """Bytes as text. If they are not UTF-8 it fails, and the `try_` form gives null.

    validate_utf8(x'C3A9') => "é"
    try_validate_utf8(x'80') => null
    """
    if data.type is not BINARY:
        return data
    is_try = call.name.startswith("try_")
    return call.apply(STRING, null_on_error(_utf8) if is_try else _utf8, data, nullable=is_try)


@family.rule()
def is_valid_utf8(call: Call, data: Annotated[Code, STRING, BINARY]) -> Code:
    """Whether bytes are UTF-8.

    is_valid_utf8(x'80') => false
    """
    attempt = null_on_error(_utf8)
    return call.apply(BOOLEAN, lambda given: isinstance(given, str) or attempt(given) is not None, data)


@family.function()
def make_valid_utf8(data: String) -> String:
    """Bytes as text, with U+FFFD in place of what is not UTF-8.

    hex(make_valid_utf8(x'6180')) => "61EFBFBD"
    """
    return data


def _utf8(data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeError:
        raise ExpressionError("INVALID_UTF8_STRING", "the bytes are not UTF-8") from None
