"""The digests of `field_mapper` and `pseudonym()`. They are stored downstream, so they must never change."""

import hashlib
import hmac
from collections.abc import Callable
from functools import partial

from worker.records.types import DOUBLE, MapType
from worker.records.values import NEGATIVE_ZERO, Spelled, Typed, Value
from worker.sql.java.numbers import double_text
from worker.sql.json_text import encoder, leaf_text, spell

try:
    from _md5 import md5 as _md5  # type: ignore[import-not-found]  # Twice as fast as OpenSSL's on short texts.
except ImportError:
    _md5 = partial(hashlib.md5, usedforsecurity=False)


def value_text(value: Value) -> str:
    """A string itself, a number as Java prints it, an object or array as compact JSON with sorted keys."""
    kind = type(value)
    if kind is Spelled:
        return spelled_double_text(str(value, "ascii"))
    if kind is float:
        return double_text(value)
    if kind is str or kind is int:
        return str(value)
    if isinstance(value, Typed) and not isinstance(value.type, MapType):
        return leaf_text(value.type, value.value)
    return encoder()(_canonical(value)).decode()


def spelled_double_text(spelling: str) -> str:
    """Most doubles in JSON are spelled as Java prints them, which is quicker to see than to work out."""
    if len(spelling) < 9 and spelling[-1] != "0" and "0.00" not in spelling and "e" not in spelling.lower():
        return spelling
    return double_text(float(spelling))


def _canonical(value: Value) -> Value:
    if isinstance(value, dict):
        return {name: _canonical(value[name]) for name in sorted(value)}
    if isinstance(value, list):
        return [_canonical(element) for element in value]
    if isinstance(value, Spelled | float):
        return Typed(DOUBLE, float(value))
    if isinstance(value, Typed) and isinstance(value.type, MapType):
        return _canonical(spell(value))
    return 0 if value is NEGATIVE_ZERO else value


def md5_digest(*values: Value) -> str:
    """MD5 of the texts joined with nothing, as Apache StreamPipes computes it."""
    return md5_of_texts(*[value_text(value) for value in values])


def md5_of_texts(*texts: str) -> str:
    digest: str = _md5("".join(texts).encode()).hexdigest()
    return digest


def keyed_digest(secret: bytes) -> Callable[..., str | None]:
    """The first half of HMAC-SHA256 over `<byte length>:<text>,` per value. All null gives null."""
    # Copying a keyed state is a third quicker than `hmac.digest`.
    keyed = hmac.new(secret, digestmod="sha256").copy

    def digest(*values: Value) -> str | None:
        state, all_null = keyed(), True
        for value in values:
            if value is None:
                state.update(b"-,")
            else:
                data = (value if value.__class__ is str else value_text(value)).encode()
                state.update(b"%d:%b," % (len(data), data))
                all_null = False
        return None if all_null else state.hexdigest()[:32]

    return digest
