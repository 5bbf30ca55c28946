"""The Pydantic types for the options in a pipeline file, such as text, paths, topics and durations."""

import math
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    PrivateAttr,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import PydanticKnownError

from worker.formats import base
from worker.formats.catalog import FORMATS, KEY_FORMATS
from worker.formats.json import decode_value
from worker.operations.path_syntax import pattern_for, record_path
from worker.records.errors import SetupError
from worker.records.names import EVERY_FIELD
from worker.records.paths import FieldPath
from worker.records.values import Value
from worker.sql.errors import ExpressionError
from worker.sql.java.regex import compile_java

_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][-+]?[0-9]+)?")
_UNIT_MILLISECONDS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1_000, "ms": 1}


@dataclass(frozen=True)
class Number:
    """A bare number. Its spelling matters: as text, `1.10` is not `1.1`."""

    value: int | float
    spelling: str

    def __str__(self) -> str:
        return self.spelling


class Quoted(str):
    """Text that had quotes around it, which YAML has taken off."""

    __slots__ = ()


class Options(BaseModel):
    """A mapping in a pipeline file. It refuses unknown keys, and remembers its line."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    _line: int = PrivateAttr(1)

    @model_validator(mode="wrap")
    @classmethod
    def _note_place(cls, stated: Any, validate: Callable[[Any], Self], info: ValidationInfo) -> Self:
        # An error names only a position. To suggest a key, the report needs to know what belongs there.
        if info.context is not None:
            info.context.models[id(stated)] = cls
        options = validate(stated)
        options._line = getattr(stated, "line", 1)
        return options

    @property
    def line(self) -> int:
        """Where it starts in its file."""
        return self._line

    def exactly_one_of(self, *names: str) -> None:
        present = [name for name in names if name in self.model_fields_set]
        choices = " or ".join(map(repr, names))
        if not present:
            raise ValueError(f"{choices} is missing; add one of them")
        if len(present) > 1:
            raise ValueError(f"{' and '.join(map(repr, present))} cannot go together; keep {choices}")


def as_text(stated: Any) -> str:
    if isinstance(stated, bool):
        return str(stated).lower()
    if isinstance(stated, str | Number):
        return str(stated)
    if stated is None:
        raise ValueError("there is no value; write one, or remove the line")
    raise ValueError("this is a list or a mapping; write one piece of text, in quotes if it has brackets")


def _as_flag(stated: Any) -> bool:
    # Text is how `${VAR}` arrives.
    if isinstance(stated, bool) or stated in ("true", "false"):
        return stated in (True, "true")
    raise ValueError("this is not a boolean; write true or false")


def _as_whole_number(stated: Any) -> int:
    if isinstance(stated, Number) and isinstance(stated.value, int):
        return stated.value
    if isinstance(stated, str) and re.fullmatch("[0-9]{1,18}", stated):
        return int(stated)
    raise ValueError("this is not a whole number; write digits only")


def as_milliseconds(stated: Any) -> int:
    if not (duration := re.fullmatch(r"([0-9]{1,9})(ms|s|m|h|d)", as_text(stated))):
        raise ValueError("this is not a duration; write a whole number and a unit: 500ms, 10s, 5m, 2h or 7d")
    return int(duration[1]) * _UNIT_MILLISECONDS[duration[2]]


def duration_text(milliseconds: int) -> str:
    """A duration as a pipeline file spells it, in the largest unit that is exact."""
    for unit, size in _UNIT_MILLISECONDS.items():
        if milliseconds and milliseconds % size == 0:
            return f"{milliseconds // size}{unit}"
    return "0s"


def _not_empty(text: str) -> str:
    if not text:
        raise ValueError("the text is empty; write some, or remove it")
    return text


def is_topic_name(text: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z0-9._-]{1,249}", text)) and text not in (".", "..")


def _as_topic(text: str) -> str:
    if not is_topic_name(text):
        raise ValueError(f"{text!r} cannot be a topic's name; use up to 249 letters, digits, '.', '_' or '-'")
    return text


def checked_regex(pattern: str) -> str:
    try:
        compile_java(pattern)
    except ExpressionError as error:
        raise ValueError(f"{error.message}; write a Java regular expression for the whole name") from None
    return pattern


def _plain_text(text: str) -> str:
    if "*" in text:
        raise ValueError(
            f"the * in {text!r} is no wildcard here; in a field_remover, write {pattern_for(text)}"
        )
    if text.startswith("^"):
        raise ValueError(f"the ^ in {text!r} is no anchor here; leave it out, or use regexes")
    if ", " in text:
        raise ValueError(f"{text!r} would be one name; write a list, [{text}]")
    return text


def _one_field(path: FieldPath) -> FieldPath:
    if EVERY_FIELD in path.parts:
        raise ValueError(f"{path} is no single field; name one")
    return path


def _whole_field(path: FieldPath) -> FieldPath:
    if isinstance(path.parts[-1], int):
        raise ValueError(f"{path} is an element of an array; first give it a name with a field_renamer")
    return path


def _literal(stated: Any) -> Value:
    if isinstance(stated, Number):
        if isinstance(stated.value, float) and not math.isfinite(stated.value):
            raise ValueError(f"JSON has no number {stated}; for the text, put it in quotes")
        spelling = stated.spelling if _JSON_NUMBER.fullmatch(stated.spelling) else repr(stated.value)
        return decode_value(spelling.encode())
    if isinstance(stated, dict):
        return {name: _literal(value) for name, value in stated.items()}
    if isinstance(stated, list):
        return [_literal(element) for element in stated]
    return str(stated) if isinstance(stated, str) else stated


def as_list(stated: Any) -> Any:
    """Wraps a lone value in a list, since a list's only item may stand alone."""
    return stated if isinstance(stated, list) else [stated]


def _named_in(catalog: Mapping[str, base.Format]) -> tuple[PlainValidator, WithJsonSchema]:
    def known(stated: Any) -> str:
        if not isinstance(stated, str) or stated not in catalog:
            *others, last = map(repr, catalog)
            raise PydanticKnownError("literal_error", {"expected": f"{', '.join(others)} or {last}"})
        try:
            catalog[stated].require_extra()
        except SetupError as error:
            raise ValueError(str(error)) from None
        return str(stated)

    return PlainValidator(known), WithJsonSchema({"enum": [*catalog], "type": "string"})


_TEXT_SCHEMA = WithJsonSchema({"type": ["string", "number"]})
_VARIABLE = Annotated[str, Field(pattern=r"\$\{")]

Text = Annotated[str, BeforeValidator(as_text), AfterValidator(_not_empty), _TEXT_SCHEMA]
Flag = Annotated[bool, BeforeValidator(_as_flag, json_schema_input_type=bool | _VARIABLE)]
Count = Annotated[int, BeforeValidator(_as_whole_number, json_schema_input_type=int | _VARIABLE)]
# In milliseconds, as Kafka's timestamps are.
Duration = Annotated[int, PlainValidator(as_milliseconds), WithJsonSchema({"type": "string"})]
Topic = Annotated[Text, AfterValidator(_as_topic)]
Path = Annotated[FieldPath, PlainValidator(lambda stated: record_path(as_text(stated))), _TEXT_SCHEMA]
OnePath = Annotated[Path, AfterValidator(_one_field)]
ObjectPath = Annotated[OnePath, AfterValidator(_whole_field)]
# A table's column, whose name may be any heading. A mistake in it shows when the table is read.
Column = Annotated[FieldPath, PlainValidator(lambda stated: FieldPath.parse(as_text(stated))), _TEXT_SCHEMA]
_NamePiece = Annotated[Text, AfterValidator(_plain_text)]
Format = Annotated[str, *_named_in(FORMATS)]
KeyFormat = Annotated[str, *_named_in(KEY_FORMATS)]

Topics = Annotated[list[Topic], Field(min_length=1), BeforeValidator(as_list, Text | list[Text])]
Paths = Annotated[list[Path], Field(min_length=1), BeforeValidator(as_list, Text | list[Text])]
Columns = Annotated[list[Column], Field(min_length=1), BeforeValidator(as_list, Text | list[Text])]
NamePieces = Annotated[list[_NamePiece], Field(min_length=1), BeforeValidator(as_list, Text | list[Text])]
JsonValue = Annotated[Any, BeforeValidator(_literal)]
