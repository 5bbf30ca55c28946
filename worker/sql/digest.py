"""The digests of `field_mapper` and `pseudonym()`. They are stored downstream, so they must never change."""

import hashlib
import hmac
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Final, final

from stringzilla import hmac_sha256

from worker.records.recoded import Recoded
from worker.records.types import DOUBLE, MapType
from worker.records.values import NEGATIVE_ZERO, Typed, Value, Verbatim
from worker.sql.java.numbers import double_text
from worker.sql.json_text import encoder, leaf_text, spell

try:
    from _md5 import md5 as _md5  # type: ignore[import-not-found]  # Twice as fast as OpenSSL's on short texts.
except ImportError:
    _md5 = partial(hashlib.md5, usedforsecurity=False)

# It takes half of OpenSSL's time on short texts. It has other code for each kind of processor, and a wrong
# digest would be stored for good, so it must first agree with OpenSSL on this one.
_hmac: Final = hmac_sha256
for _length in range(130):
    _secret, _text = bytes(range(_length)), "x" * _length
    if _hmac(_secret, _text) != hmac.digest(_secret, _text.encode(), "sha256"):
        raise ImportError("stringzilla gives wrong digests on this processor; install another version of it")

_hex: Final = bytes.hex
_MOST_REMEMBERED: Final = 40_000  # About 10 MB.
_LONGEST_REMEMBERED: Final = 120
# Searching a large table costs half as much as a digest, since it is not in the processor's cache. Where ids
# seldom repeat, a small one takes its place for a while.
_FEW_REMEMBERED: Final = 256
_SMALL_TABLES_IN_A_ROW: Final = 4_000


def value_text(value: Value) -> str:
    """A string itself, a number as Java prints it, an object or array as compact JSON with sorted keys."""
    if type(value) is str:
        return value
    kind = type(value)
    if kind is float:
        return double_text(value)
    if kind is int:
        return str(value)
    if kind is Verbatim:
        return _double_text(b"" + value)  # In half the time of `bytes`.
    if isinstance(value, Typed) and not isinstance(value.type, MapType):
        return value_text(value.raw) if isinstance(value, Recoded) else leaf_text(value.type, value.value)
    return encoder()(_canonical(value)).decode()


def _double_text(spelling: bytes) -> str:
    """Most doubles in JSON are spelled as Java prints them, which is quicker to see than to work out."""
    is_java = len(spelling) < 9 and spelling[-1] != ord("0") and not spelling.startswith((b"0.00", b"-0.00"))
    return (
        spelling.decode()
        if is_java and ord("e") not in spelling and ord("E") not in spelling
        else double_text(float(spelling))
    )


def _canonical(value: Value) -> Value:
    if isinstance(value, dict):
        return {name: _canonical(value[name]) for name in sorted(value)}
    if isinstance(value, list):
        return [_canonical(element) for element in value]
    if isinstance(value, Recoded):
        return value.raw
    if isinstance(value, Verbatim | float):
        return Typed(DOUBLE, float(value))
    if isinstance(value, Typed) and isinstance(value.type, MapType):
        return _canonical(spell(value))
    return 0 if value is NEGATIVE_ZERO else value


def md5_digest(*values: Value) -> str:
    """MD5 of the texts joined with nothing, as Apache StreamPipes computes it."""
    text = ""
    for value in values:
        text += value_text(value)
    digest: str = _md5(text.encode()).hexdigest()
    return digest


def keyed_digest(secret: bytes, *, of_one: bool = False) -> Callable[..., str | None]:
    """The first half of HMAC-SHA256 over `<byte length>:<text>,` per value. All null gives null.

    With `of_one` it takes a single value, and is quicker.
    """
    return _keyed(secret).of_one if of_one else _keyed(secret).of_all


def _netstring(value: Value) -> str:
    text = value_text(value)
    return f"{len(text) if text.isascii() else len(text.encode())}:{text},"


@final
class _KeyedDigest:
    """The same ids come again and again, so it remembers the latest digests."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret
        self._recent: dict[str, str] = {}
        self._hits = self._small_tables_left = 0

    def of_one(self, value: Value) -> str | None:
        return None if value is None else self._of_message(_netstring(value))

    def of_all(self, *values: Value) -> str | None:
        message, all_null = "", True
        for value in values:
            message += "-," if value is None else _netstring(value)
            all_null = all_null and value is None
        return None if all_null else self._of_message(message)

    def _of_message(self, message: str) -> str:
        if (known := self._recent.get(message)) is None:
            return self._compute(message)
        self._hits += 1
        return known

    def _compute(self, message: str) -> str:
        whole: bytes = _hmac(self._secret, message)
        digest: str = _hex(whole[:16])
        if len(message) <= _LONGEST_REMEMBERED:
            if len(self._recent) >= (_FEW_REMEMBERED if self._small_tables_left else _MOST_REMEMBERED):
                self._forget()
            self._recent[message] = digest
        return digest

    def _forget(self) -> None:
        if self._small_tables_left:
            self._small_tables_left -= 1
        elif self._hits < len(self._recent):
            self._small_tables_left = _SMALL_TABLES_IN_A_ROW
        self._recent, self._hits = {}, 0


_keyed: Final = lru_cache(maxsize=16)(_KeyedDigest)
