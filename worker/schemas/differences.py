"""Says where two versions of a JSON Schema differ."""

import json
from collections.abc import Iterator
from typing import Any

from worker.schemas.registry import SchemaText

_MISSING = object()


def where_they_differ(latest: SchemaText, schema: SchemaText) -> str:
    """Lists what `schema` adds, removes or changes. The text is empty unless both are JSON Schemas."""
    if not latest.type == schema.type == "JSON":
        return ""
    old, new = (json.loads(version.text.removeprefix("\ufeff")) for version in (latest, schema))
    return ", ".join(_changes(old, new, "#"))


def _changes(old: Any, new: Any, place: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _changes(old.get(name, _MISSING), new.get(name, _MISSING), f"{place}/{name}")
    elif old != new:
        yield f"it {'adds' if old is _MISSING else 'removes' if new is _MISSING else 'changes'} {place}"
