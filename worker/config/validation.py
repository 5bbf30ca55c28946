"""Validates a YAML document against a Pydantic model, and words each error for the file's author."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from worker.config.document import Items, Section
from worker.config.mistakes import Mistake, nearest

Model = TypeVar("Model", bound=BaseModel)


@dataclass
class _Context:
    """What validators are told, and what they note for the report."""

    folder: Path  # Where relative paths start.
    document: Any
    models: dict[int, type[BaseModel]] = field(default_factory=dict)

    def keys_of(self, section: Any) -> dict[str, str]:
        """The keys that belong in a section, with their descriptions."""
        fields = self.models[id(section)].model_fields
        return {about.alias or name: about.description or "" for name, about in fields.items()}


def validate(model: type[Model], document: Any, folder: Path) -> tuple[Model | None, list[Mistake]]:
    context = _Context(folder, document)
    try:
        return model.model_validate(document, context=context), []
    except ValidationError as failure:
        found = (_mistake(error, document, context) for error in failure.errors())
        return None, [mistake for mistake in found if mistake]


def _mistake(error: ErrorDetails, document: Any, context: _Context) -> Mistake | None:
    parent, node, name, line = None, document, "the file", getattr(document, "line", 1)
    # Parts of the location that the document lacks are the model's own: a missing key, a union's tag.
    for part in error["loc"]:
        if isinstance(node, Section | Items) and part in node.lines:
            inside: Any = node
            parent, node, line = node, inside[part], inside.lines[part]
            name = repr(part) if isinstance(part, str) else f"an item of {name}"

    last = str(error["loc"][-1]) if error["loc"] else ""
    if error["type"] == "missing":
        keys = context.keys_of(node)
        if any(nearest(key, keys) == last for key in node if key not in keys):
            return None  # The misspelling is reported.
        return Mistake(line, f"{last!r} is missing; add it: {keys[last]}")
    if error["type"] == "extra_forbidden":
        keys = context.keys_of(parent)
        meant = nearest(last, keys)
        fix = f"did you mean {meant!r}?" if meant else f"the keys here are {', '.join(keys)}"
        if node is None and not meant:
            fix += ". Inside braces, a value with a comma in it needs quotes"
        return Mistake(line, f"unknown key {last!r}; {fix}")
    return Mistake(line, _wording(error, name))


def _wording(error: ErrorDetails, name: str) -> str:
    details = error.get("ctx", {})
    match error["type"]:
        case "value_error":
            return f"{name}: {details['error']}"
        case "literal_error":
            written = str(error["input"])
            meant = error["input"] is not None and nearest(
                written, re.findall("'(.*?)'", details["expected"])
            )
            fix = f"did you mean {meant!r}?" if meant else f"write {details['expected']}"
            if name in ("'key'", "'headers'") and not meant:
                fix += ", or " + ("{expression: …}" if name == "'key'" else "{keep: […]} or {remove: […]}")
            if name == "'timestamp'" and not meant:
                fix += ", or {expression: …}"
            shown = repr(written) if isinstance(error["input"], str) else "that"
            problem = "has no value" if error["input"] is None else f"cannot be {shown}"
            return f"{name} {problem}; {fix}"
        case "model_type" | "dict_type":
            return f"{name} is not a mapping; write it as `key: value` pairs"
        case "list_type":
            return f"{name} is not a list; start each item with '- '"
        case "too_short":
            return f"{name} is empty; list at least one"
        case "too_long":
            return f"{name} is too long; keep it to {details['max_length']:,} items"
        case "greater_than_equal":
            return f"{name} is too small; use {details['ge']:,} or more"
        case "less_than_equal":
            return f"{name} is too large; use {details['le']:,} or less"
    return f"{name} is not valid; {error['msg'].lower()}"
