"""How a function is declared: once, with its signature, summary, examples and behaviour.

A `function` has fixed types, which its annotations give. It is called with the values of one record:

    @family.function("char")
    def chr_(code: Long) -> String:
        '''The character with this code.

        chr(65) => "A"
        '''

A `rule` is for a function whose types depend on its arguments'. It is called once per combination of
types, with a `Call` and a `Code` or `Lambda` per argument, and returns the `Code` of the result.

Either way, an argument annotated with types is cast to them, a trailing underscore is not part of the
name, and a docstring line with `=>` is an example: an expression and its result as JSON.
"""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from types import NoneType, UnionType
from typing import Annotated, Any, TypedDict, TypeVar, Union, Unpack, get_args, get_origin

from worker.records import types
from worker.records.types import DataType
from worker.sql.code import Lambda
from worker.sql.dialect import Dialect
from worker.sql.treatment import Treatment

T = TypeVar("T")
Body = TypeVar("Body", bound=Callable[..., Any])


class Prepared:
    """Marks an argument, such as a pattern, that is compiled before use: at load if it is a constant."""

    def __init__(self, prepare: Callable[[Any], Any]) -> None:
        self.prepare = lru_cache(maxsize=256)(prepare)


@dataclass(frozen=True)
class Checked:
    """Marks an argument that is checked at load if it is a constant."""

    check: Callable[[Any], object]


@dataclass(frozen=True)
class Setting:
    """Marks a keyword-only parameter that is no argument, but is worked out once from the dialect."""

    read: Callable[[Dialect], Any]


# Marks an argument that must not depend on the record.
CONSTANT = "constant"
# Marks an argument that a bare field reaches as the record holds it, under the type NULL.
UNTYPED = "untyped"
# Marks an argument that Spark does not cast to its type.
EXACT = "exact"
# Marks an argument that chooses the result and is no part of it, as the condition of `if` does.
DECIDES = "decides"
# Marks an argument that may be the result, unchanged.
PASSES = "passes"
# Marks an argument that can be read from the result, although the function hides its others.
SHOWN = "shown"
# Marks an argument that is a map, and for which an object will do.
AS_MAP = "as map"
_TAKES_NULL = "takes null"

Boolean = Annotated[bool, types.BOOLEAN]
Int = Annotated[int, types.INT]
Long = Annotated[int, types.BIGINT]
Double = Annotated[float, types.DOUBLE]
String = Annotated[str, types.STRING]
Binary = Annotated[bytes, types.BINARY]
Date = Annotated[int, types.DATE]
Timestamp = Annotated[int, types.TIMESTAMP]
Strings = Annotated[list[str | None], types.ArrayType(types.STRING)]
# A null argument makes the result null without a call, unless its parameter is `OrNull[...]`.
OrNull = Annotated[T | None, _TAKES_NULL]


@dataclass(frozen=True)
class Parameter:
    name: str
    marks: tuple[Any, ...]
    default: Any
    repeats: bool

    @property
    def optional(self) -> bool:
        return self.default is not inspect.Parameter.empty

    @property
    def takes_null(self) -> bool:
        return _TAKES_NULL in self.marks

    @property
    def takes_lambda(self) -> bool:
        return Lambda in self.marks

    @property
    def types(self) -> list[DataType]:
        return [mark for mark in self.marks if isinstance(mark, DataType)]

    def marked(self, kind: type[T]) -> T | None:
        return next((mark for mark in self.marks if isinstance(mark, kind)), None)


class Traits(TypedDict, total=False):
    """What a declaration may say of its function. `SqlFunction` explains each."""

    deterministic: bool
    inline: str
    hides: Treatment | Callable[..., Treatment]
    reveals: Treatment
    needs_secret: bool
    spends: bool | Callable[..., bool]
    extra: tuple[str, str]
    load: Callable[[], object]
    batches: bool


@dataclass(frozen=True)
class SqlFunction:
    names: tuple[str, ...]
    family: str
    body: Callable[..., Any]
    is_rule: bool
    deterministic: bool = True
    # Python source, with `{0}`, `{1}`... for the arguments, to use in place of a call.
    inline: str | None = None
    # How it hides its arguments. A callable is given the call's literals, and `...` for any other argument.
    hides: Treatment | Callable[..., Treatment] | None = None
    # The treatment that it undoes.
    reveals: Treatment | None = None
    needs_secret: bool = False
    # Whether it can take far more memory or time than its arguments' size, and so needs a record's budget.
    # A callable is given what that of `hides` is.
    spends: bool | Callable[..., bool] = False
    # The module that it imports, and the extra of this package that installs it.
    extra: tuple[str, str] | None = None
    # Loads what it works with, or raises ExpressionError, as soon as an expression names it.
    load: Callable[[], object] | None = None
    # Whether it calls a `BatchFunction`.
    batches: bool = False

    @cached_property
    def parameters(self) -> list[Parameter]:
        positional = [
            declared
            for declared in self._signature.parameters.values()
            if declared.kind != declared.KEYWORD_ONLY
        ]
        return [_parameter(declared) for declared in positional[self.is_rule :]]

    @cached_property
    def settings(self) -> dict[str, Setting]:
        parameters = map(_parameter, self._signature.parameters.values())
        return {declared.name: setting for declared in parameters if (setting := declared.marked(Setting))}

    @cached_property
    def result(self) -> Parameter:
        """The marks of the return annotation."""
        return Parameter("result", tuple(_marks(self._signature.return_annotation)), None, False)

    def signature(self, name: str) -> str:
        """`lpad(text, length[, pad])`."""
        text, closing = "", ""
        for parameter in self.parameters:
            opening = "[" * parameter.optional
            text += f"{opening}{', ' if text else ''}{parameter.name}{'...' * parameter.repeats}"
            closing += "]" * parameter.optional
        return f"{name}({text}{closing})"

    def parameter(self, index: int) -> Parameter:
        return self.parameters[min(index, len(self.parameters) - 1)]

    @property
    def summary(self) -> str:
        return " ".join(line for line in self._documentation if " => " not in line)

    @property
    def examples(self) -> list[tuple[str, str]]:
        parts = (line.rpartition(" => ") for line in self._documentation)
        return [(expression, result) for expression, arrow, result in parts if arrow]

    @property
    def _documentation(self) -> list[str]:
        return [line.strip() for line in (self.body.__doc__ or "").splitlines() if line.strip()]

    @cached_property
    def _signature(self) -> inspect.Signature:
        return inspect.signature(self.body)


def _parameter(declared: inspect.Parameter) -> Parameter:
    repeats = declared.kind == declared.VAR_POSITIONAL
    return Parameter(declared.name.rstrip("_"), tuple(_marks(declared.annotation)), declared.default, repeats)


def _marks(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) in (Annotated, Union, UnionType):
        for part in get_args(annotation):
            yield from _marks(part)
    else:
        yield None if annotation is NoneType else annotation


DECLARED: dict[str, SqlFunction] = {}


@dataclass(frozen=True)
class Family:
    """A heading of the reference. Several modules may use the same title."""

    title: str

    def function(
        self, *aliases: str, name: str | None = None, **traits: Unpack[Traits]
    ) -> Callable[[Body], Body]:
        return lambda body: self._declare(body, name, aliases, False, traits)

    def rule(
        self, *aliases: str, name: str | None = None, **traits: Unpack[Traits]
    ) -> Callable[[Body], Body]:
        return lambda body: self._declare(body, name, aliases, True, traits)

    def _declare(
        self, body: Body, name: str | None, aliases: tuple[str, ...], is_rule: bool, traits: Traits
    ) -> Body:
        names = (name or body.__name__.rstrip("_"), *aliases)
        if taken := DECLARED.keys() & names:
            raise ValueError(f"declared twice: {', '.join(taken)}")
        DECLARED.update(dict.fromkeys(names, SqlFunction(names, self.title, body, is_rule, **traits)))
        return body
