"""Types as CAST and schemas spell them."""

from worker.records import types
from worker.records.types import ArrayType, Atomic, DataType, DecimalType, IntervalType, MapType, StructType
from worker.sql.errors import ExpressionError
from worker.sql.syntax.tokens import Tokens

_ATOMIC: dict[str, DataType] = {
    **{kind.value: kind for kind in Atomic if kind is not Atomic.MIXED},
    "byte": types.TINYINT,
    "short": types.SMALLINT,
    "integer": types.INT,
    "long": types.BIGINT,
    "real": types.FLOAT,
    "timestamp_ltz": types.TIMESTAMP,
}
_INTERVAL_ENDS = {
    "year": ("month",),
    "month": (),
    "day": ("hour", "minute", "second"),
    "hour": ("minute", "second"),
    "minute": ("second",),
    "second": (),
}


def read_type(tokens: Tokens) -> DataType:
    position = tokens.peek().position
    if tokens.peek().kind != "word":
        raise tokens.unexpected("a type")
    word = tokens.take().key
    match word:
        case "decimal" | "dec" | "numeric":
            return _decimal(_sizes(tokens), position)
        case "char" | "character" | "varchar" if len(_sizes(tokens)) == 1:
            return types.STRING
        case "interval" if tokens.peek().key in _INTERVAL_ENDS:
            start = tokens.take().key
            return IntervalType(
                start, next((end for end in _INTERVAL_ENDS[start] if tokens.accept("to", end)), start)
            )
        case "timestamp" if tokens.accept("without", "time", "zone"):
            return types.TIMESTAMP_NTZ
        case "struct" if tokens.accept("<>"):
            return StructType(())
        case "array" | "map" | "struct":
            with tokens:
                tokens.expect("<")
                nested = _nested(word, tokens)
                tokens.close_angle()
                return nested
    if word not in _ATOMIC:
        raise ExpressionError("UNSUPPORTED_DATATYPE", f"the type {word.upper()} is not supported", position)
    return _ATOMIC[word]


def read_fields(tokens: Tokens) -> StructType:
    """`a INT, b: STRING`."""
    fields: list[tuple[str, DataType]] = []
    while not fields or tokens.accept(","):
        name = tokens.name()
        tokens.accept(":")
        fields.append((name, read_type(tokens)))
        tokens.accept("not", "null")
        if tokens.at("comment") and tokens.peek(1).kind == "string":
            tokens.take(), tokens.take()
    return StructType(tuple(fields))


def _nested(word: str, tokens: Tokens) -> DataType:
    if word == "struct":
        return read_fields(tokens)
    first = read_type(tokens)
    if word == "array":
        return ArrayType(first)
    tokens.expect(",")
    return MapType(first, read_type(tokens))


def _sizes(tokens: Tokens) -> list[int]:
    sizes: list[int] = []
    while tokens.accept("," if sizes else "("):
        token = tokens.peek()
        if not (token.kind == "number" and token.text.isdigit() and len(token.text) < 10):
            raise tokens.unexpected("a whole number")
        sizes.append(int(tokens.take().text))
        if tokens.accept(")"):
            return sizes
    if sizes:
        raise tokens.unexpected("')'")
    return sizes


def _decimal(sizes: list[int], position: int) -> DecimalType:
    precision, scale, *extra = [*sizes, 0] if len(sizes) == 1 else sizes or [10, 0]
    if extra or not 0 < precision <= types.MAX_PRECISION or scale > precision:
        message = f"DECIMAL takes a precision from 1 to {types.MAX_PRECISION}, and a scale that is no larger"
        raise ExpressionError("DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION", message, position)
    return DecimalType(precision, scale)
