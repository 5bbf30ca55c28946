"""Makes the types against which msgspec checks a JSON object, far sooner than it could build a dictionary."""

from collections.abc import Container
from typing import Any

import msgspec

UNUSUAL = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


def struct_type(fields: dict[str, Any], required: Container[str]) -> type | None:
    """Returns the type of an object that has no other fields, or None if msgspec refuses one of the names."""
    if any(char in '"\\' or char < " " for char in "".join(fields)):
        return None
    names = {f"f{number}": name for number, name in enumerate(fields)}
    numbered = [
        (number, fields[name], msgspec.NODEFAULT if name in required else None)
        for number, name in names.items()
    ]
    return msgspec.defstruct(
        "Object", numbered, rename=names, forbid_unknown_fields=True, kw_only=True, gc=False
    )
