"""Looking into JSON text without a schema."""

import re
from enum import Enum, auto
from typing import Annotated, Any

from worker.records.types import INT, NULL, STRING, ArrayType, DataType
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import Family, Prepared
from worker.sql.java import utf16
from worker.sql.java.jackson import JacksonReader, rewritten
from worker.sql.limits import reserve_text

family = Family("JSON and URLs")

_READER = JacksonReader(control_characters=True)
_STEP = re.compile(r"\[\s*([0-9]{1,18})\]|(\[\*\])|\.\*|\['\*'\]|\.([^.\[]+)|\['([^']+)'\]")
_EVERY = None

# Names, indexes, and _EVERY for [*].
_Steps = tuple[str | int | None, ...]


class _Style(Enum):
    BARE = auto()
    QUOTED = auto()
    FLATTENED = auto()


class _Path:
    def __init__(self, text: str) -> None:
        """`steps` is None for a path that matches nothing, as a malformed one does."""
        self.steps: _Steps | None = None
        steps: list[str | int | None] = []
        at = 1
        while (found := _STEP.match(text, at)) and found.lastindex:
            index, every, name, quoted_name = found.groups()
            steps.append(int(index) if index else _EVERY if every else name or quoted_name)
            at = found.end()
        if text.startswith("$") and at == len(text):
            self.steps = tuple(steps)


def json_text(call: Call, text: Code) -> Code:
    """Spark casts nothing to JSON text."""
    if text.type not in (STRING, NULL):
        raise call.wrong_type(text, "STRING")
    return text


def _query(call: Call, result: DataType, query: Any, text: Code, *others: Code) -> Code:
    def on_text(written: str, *arguments: Any) -> Any:
        try:
            value = _READER.read(written)
        except ValueError:
            return None
        return query(value, *arguments)

    return call.apply(result, on_text, json_text(call, text), *others, nullable=True)


@family.rule()
def get_json_object(call: Call, json: Code, path: Annotated[Code, STRING, Prepared(_Path)]) -> Code:
    """The text at a path of `$`, `.name`, `['name']`, `[0]` and `[*]`. Null if it is missing or not JSON.

    get_json_object('{"legs":[{"km":4},{"km":7}]}', '$.legs[0].km') => "4"
    get_json_object('{"legs":[{"km":4},{"km":7}]}', '$.legs[*].km') => "[4,7]"
    """
    return _query(call, STRING, _text_at, json, path)


def _text_at(value: Any, path: _Path) -> str | None:
    output: list[str] = []
    if path.steps is None or not _select(value, path.steps, _Style.BARE, output):
        return None
    text = " ".join(output)
    reserve_text(len(text))
    return text


def _select(value: Any, steps: _Steps, style: _Style, output: list[str]) -> bool:
    """Adds the texts of what the steps lead to, and says whether they led anywhere."""
    if not steps:
        if style is _Style.FLATTENED and isinstance(value, list):
            return _select_each(value, steps, style, output) > 0
        output.append(
            utf16.well_formed(value) if style is _Style.BARE and type(value) is str else rewritten(value)
        )
        return True
    step, rest = steps[0], steps[1:]
    if isinstance(step, str):
        fields = value if isinstance(value, tuple) else ()
        return any(
            _select(field, rest, style, output)
            for name, field in fields
            if name == step and field is not None
        )
    if not isinstance(value, list):
        return False
    before_every = rest[:1] == (_EVERY,)
    if step is not _EVERY:
        return step < len(value) and _select(
            value[step], rest, _Style.QUOTED if before_every else style, output
        )

    elements: list[str] = []
    if before_every:
        matches = _select_each(value, rest[1:], _Style.FLATTENED, elements)
    else:
        matches = _select_each(value, rest, _Style.QUOTED if style is _Style.BARE else style, elements)
    # The outermost [*] leaves out the brackets around a single match.
    if before_every or style is _Style.QUOTED or matches > 1:
        output.append(f"[{','.join(elements)}]")
    elif matches:
        output.append(",".join(elements))
    return matches > 0


def _select_each(values: list[Any], steps: _Steps, style: _Style, output: list[str]) -> int:
    return sum(_select(value, steps, style, output) for value in values)


@family.rule()
def json_array_length(call: Call, json: Code) -> Code:
    """The number of elements of a JSON array. Null for any other text.

    json_array_length('[1, [2, 3]]') => 2
    """
    return _query(call, INT, lambda value: len(value) if isinstance(value, list) else None, json)


@family.rule()
def json_object_keys(call: Call, json: Code) -> Code:
    """The names in a JSON object. Null for any other text.

    json_object_keys('{"id": 7, "site": {"lat": 48}}') => ["id","site"]
    """
    return _query(call, ArrayType(STRING), _names, json)


def _names(value: Any) -> list[str] | None:
    return [utf16.well_formed(name) for name, _ in value] if isinstance(value, tuple) else None
