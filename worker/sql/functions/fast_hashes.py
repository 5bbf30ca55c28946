"""`hash` and `xxhash64`, which spread values over buckets and hide nothing."""

import math
import struct
from collections.abc import Callable
from typing import Any

from worker.records.conversion import as_text
from worker.records.types import (
    BIGINT,
    BINARY,
    DOUBLE,
    FLOAT,
    INT,
    MIXED,
    STRING,
    TIMESTAMP,
    TIMESTAMP_NTZ,
    ArrayType,
    DataType,
    DecimalType,
    IntervalType,
    MapType,
    StructType,
)
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.decimals import EXACT
from worker.sql.declare import Family
from worker.sql.errors import ExpressionError
from worker.sql.java.numbers import wrap

family = Family("Hashes and ciphers")

# From data and a seed to an unsigned hash, which seeds that of the next value.
_Digest = Callable[[Any, int], int]

_SEED = 42
_LONG_DIGITS = 18
_MASK = 2**32 - 1
_WORDS = [struct.pack("<i", wrap(byte, 8)) for byte in range(256)]
_INVERSES = pow(0xC2B2AE35, -1, 2**32), pow(0x85EBCA6B, -1, 2**32)


@family.rule()
def hash_(call: Call, value: Code, *more: Code) -> Code:
    """Spark's 32-bit Murmur3 of the values, which depends on their types. It does not hide them.

    hash('Spark', array(123), 2) => -1321691492
    """
    from mmh3 import mmh3_32_uintdigest as murmur3

    def digest(data: bytes, seed: int) -> int:
        """Spark mixes each of the last bytes in as a whole word, and then finishes with the true length."""
        whole = len(data) & ~3
        if whole == len(data):
            return murmur3(data, seed)
        padded = data[:whole] + b"".join([_WORDS[byte] for byte in data[whole:]])
        return murmur3(b"", _unfinished(murmur3(padded, seed)) ^ len(padded) ^ len(data))

    return _hashed(call, (value, *more), digest, INT, 32)


@family.rule()
def xxhash64(call: Call, value: Code, *more: Code) -> Code:
    """Spark's 64-bit xxHash of the values, which depends on their types. It does not hide them.

    xxhash64('Spark', array(123), 2) => 5602566077635097486
    """
    from xxhash import xxh64_intdigest

    return _hashed(call, (value, *more), xxh64_intdigest, BIGINT, 64)


def _unfinished(hashed: int) -> int:
    """Undoes the last stage of Murmur3."""
    hashed = (hashed ^ hashed >> 16) * _INVERSES[0] & _MASK
    hashed = (hashed ^ hashed >> 13 ^ hashed >> 26) * _INVERSES[1] & _MASK
    return hashed ^ hashed >> 16


def _hashed(call: Call, values: tuple[Code, ...], digest: _Digest, result: DataType, bits: int) -> Code:
    hash_all = _hasher(StructType(tuple(("", value.type) for value in values)), digest)
    return call.apply_to_nulls(result, lambda *row: wrap(hash_all(row, _SEED), bits), *values, nullable=False)


def _hasher(kind: DataType, digest: _Digest) -> _Digest:
    if isinstance(kind, MapType):
        raise ExpressionError("DATATYPE_MISMATCH", "a map cannot be hashed, since its order is not fixed")
    if not isinstance(kind, ArrayType | StructType):
        encode = _encoder(kind)
        return lambda value, seed: digest(encode(value), seed)
    kinds = [kind.element] if isinstance(kind, ArrayType) else [field for _, field in kind.fields]
    hashers = [_hasher(part, digest) for part in kinds]

    def hash_parts(parts: Any, seed: int) -> int:
        for index, part in enumerate(parts):
            if part is not None:
                seed = hashers[index % len(hashers)](part, seed)
        return seed

    return hash_parts


def _encoder(kind: DataType) -> Callable[[Any], bytes]:
    if kind in (STRING, BINARY):
        return str.encode if kind is STRING else bytes
    if kind is MIXED:
        return lambda value: str(as_text(value)).encode()
    if kind in (FLOAT, DOUBLE):
        pack = struct.Struct("<f" if kind is FLOAT else "<d").pack
        return lambda number: pack(math.nan if math.isnan(number) else number + 0.0)
    if isinstance(kind, DecimalType):
        write = struct.Struct("<q").pack if kind.precision <= _LONG_DIGITS else _big_integer
        return lambda number: write(int(EXACT.scaleb(number, kind.scale)))
    is_long = kind in (BIGINT, TIMESTAMP, TIMESTAMP_NTZ) or (
        isinstance(kind, IntervalType) and not kind.counts_months
    )
    return struct.Struct("<q" if is_long else "<i").pack


def _big_integer(number: int) -> bytes:
    return number.to_bytes((number + (number < 0)).bit_length() // 8 + 1, signed=True)
