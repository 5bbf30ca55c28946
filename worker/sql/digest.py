"""The digests of `field_mapper` and `pseudonym()`. They are stored downstream, so they must never change."""

import hashlib
from collections.abc import Callable

from worker.records.types import DOUBLE, MapType
from worker.records.values import NEGATIVE_ZERO, Spelled, Typed, Value
from worker.sql.java.numbers import double_text
from worker.sql.json_text import encoder, leaf_text, spell

_BLOCK_SIZE = 64


def value_text(value: Value) -> str:
    """A string itself, a number as Java prints it, an object or array as compact JSON with sorted keys."""
    if isinstance(value, str):
        return value
    kind = value.__class__
    if kind is int:
        return str(value)
    if kind is Spelled or kind is float:
        return double_text(float(value))
    if isinstance(value, Typed) and not isinstance(value.type, MapType):
        return leaf_text(value.type, value.value)
    return encoder()(_canonical(value)).decode()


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
    return hashlib.md5("".join(map(value_text, values)).encode(), usedforsecurity=False).hexdigest()


def keyed_digest(secret: bytes) -> Callable[..., str | None]:
    """The first half of HMAC-SHA256 over `<byte length>:<text>,` per value. All null gives null."""
    # Copying the two keyed states of RFC 2104 takes half the time of `hmac.digest`.
    key = (hashlib.sha256(secret).digest() if len(secret) > _BLOCK_SIZE else secret).ljust(_BLOCK_SIZE, b"\0")
    new_inner = hashlib.sha256(bytes(byte ^ 0x36 for byte in key)).copy
    new_outer = hashlib.sha256(bytes(byte ^ 0x5C for byte in key)).copy

    def digest(*values: Value) -> str | None:
        inner, all_null = new_inner(), True
        for value in values:
            if value is None:
                inner.update(b"-,")
            else:
                data = (value if value.__class__ is str else value_text(value)).encode()
                inner.update(b"%d:%b," % (len(data), data))
                all_null = False
        if all_null:
            return None
        outer = new_outer()
        outer.update(inner.digest())
        return outer.hexdigest()[:32]

    return digest
