"""The digests of `field_mapper` and `pseudonym()`. They are stored downstream, so they must never change."""

import hashlib
import hmac
from collections.abc import Callable
from functools import partial
from typing import Final, final

import stringzilla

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
hmac_sha256: Final[Callable[[bytes, str | bytes], bytes]] = stringzilla.hmac_sha256
for _length in range(130):
    _secret, _text = bytes(range(_length)), "x" * _length
    if hmac_sha256(_secret, _text) != hmac.digest(_secret, _text.encode(), "sha256"):
        raise ImportError("stringzilla gives wrong digests on this processor; install another version of it")

_hex: Final = bytes.hex
_MOST_REMEMBERED: Final = 40_000  # About 10 MB, for all fields together.
_LONGEST_REMEMBERED: Final = 120
# Searching a large table costs a third as much as a digest, since it is not in the processor's cache. So a
# field is not remembered for a while if few of its values have come again.
_MISSES_FOR_A_HIT: Final = 5
_VALUES_IN_A_REST: Final = 2_000_000
_FEW_REMEMBERED: Final = 256  # Too few to judge a field by.


@final
class WholeValues:
    """Counts the arrays and objects that have become text, so that a step can tell when it has hashed one."""

    def __init__(self) -> None:
        self.count = 0
        self.fields: set[str] = set()  # The names that steps have added since the last commit.

    def take_fields(self) -> set[str]:
        fields, self.fields = self.fields, set()
        return fields


WHOLE_VALUES: Final = WholeValues()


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
    if isinstance(value, dict | list | Typed):
        WHOLE_VALUES.count += 1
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
    digest = _KeyedDigest(secret)
    return digest.of_one if of_one else digest.of_all


def _netstring(value: Value) -> str:
    text = value_text(value)
    return f"{len(text) if text.isascii() else len(text.encode())}:{text},"


@final
class _KeyedDigest:
    """Hashes the values of one field, and remembers the latest digests as long as values come again."""

    def __init__(self, secret: bytes) -> None:
        self._secret = secret
        self._recent: dict[object, str] = {}  # By value or by message, as it serves `of_one` or `of_all`.
        self._hits = self._rest_left = 0

    def of_one(self, value: Value) -> str | None:
        if (
            type(value) is not str and type(value) is not int
        ):  # Equal values of other classes may differ in text.
            return None if value is None else self._compute(_netstring(value))
        known = self._recall(value)
        return self._learn(value, _netstring(value)) if known is None else known

    def of_all(self, *values: Value) -> str | None:
        message, all_null = "", True
        for value in values:
            message += "-," if value is None else _netstring(value)
            all_null = all_null and value is None
        if all_null:
            return None
        known = self._recall(message)
        return self._learn(message, message) if known is None else known

    def _recall(self, key: object) -> str | None:
        if self._rest_left:
            self._rest_left -= 1
            return None
        if (known := self._recent.get(key)) is not None:
            self._hits += 1
        return known

    def _learn(self, key: object, message: str) -> str:
        digest = self._compute(message)
        if not self._rest_left and len(message) <= _LONGEST_REMEMBERED:
            _MEMORY.make_room()
            if not self._recent:
                _MEMORY.users.append(self)
            self._recent[key] = digest
        return digest

    def _compute(self, message: str) -> str:
        digest: str = _hex(hmac_sha256(self._secret, message)[:16])
        return digest

    def forget(self) -> None:
        if len(self._recent) > max(_MISSES_FOR_A_HIT * self._hits, _FEW_REMEMBERED):
            self._rest_left = _VALUES_IN_A_REST
        self._recent, self._hits = {}, 0


@final
class _Memory:
    """Bounds the digests that all fields remember together."""

    def __init__(self) -> None:
        self.users: list[_KeyedDigest] = []
        self._count = 0

    def make_room(self) -> None:
        if self._count >= _MOST_REMEMBERED:
            users, self.users, self._count = self.users, [], 0
            for user in users:
                user.forget()
        self._count += 1


_MEMORY: Final = _Memory()
