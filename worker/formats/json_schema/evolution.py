"""Adapts a derived JSON Schema so that the registry accepts it as its subject's next version.

A registry wants a new version to allow all that the last did. A closed object then cannot lose a property,
and an open one cannot declare a new property, which until now could hold anything.
"""

import json
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from worker.formats.json_schema.keywords import NOTES
from worker.schemas.model import Attributes


def successor(derived: Attributes, latest: Any) -> Attributes:
    """Returns the adapted schema, which only ever allows more than `derived`, so every record still fits."""
    follower = _Follower(deepcopy(derived), latest)
    follower.follow(follower.new_root, latest)
    return follower.new_root


class _Follower:
    def __init__(self, new_root: Attributes, old_root: Any) -> None:
        self.new_root, self._old_root = new_root, old_root
        self._followed: set[tuple[int, int]] = set()

    def follow(self, new: Any, old: Any) -> None:
        for kind in ("object", "array"):
            new_branches = list(_branches(new, self.new_root, kind))
            old_branches = list(_branches(old, self._old_root, kind))
            for branch in new_branches if old_branches else ():
                before = max(old_branches, key=lambda candidate: _likeness(branch, candidate))
                if (pair := (id(branch), id(before))) in self._followed:
                    continue
                self._followed.add(pair)
                if kind == "object":
                    self._follow_object(branch, before)
                else:
                    self.follow(branch.get("items"), before.get("items"))

    def _follow_object(self, new: Attributes, old: Attributes) -> None:
        others, others_before = (version.get("additionalProperties", True) for version in (new, old))
        properties, properties_before = new.get("properties", {}), old.get("properties", {})
        if _allows_all(others_before):
            new.pop("additionalProperties", None)
        elif others is False and others_before is not False:
            new["additionalProperties"] = _carried(others_before)
        else:
            self.follow(others, others_before)
        for name, subschema in list(properties.items()):
            if name not in properties_before and _allows_all(others_before):
                del properties[name]
            elif _allows_all(properties_before.get(name)):
                properties[name] = {}
            else:
                self.follow(subschema, properties_before.get(name))
        if not _allows_all(new.get("additionalProperties", True)):
            gone = {name: _carried(was) for name, was in properties_before.items() if name not in properties}
            new |= {"properties": properties | gone} if gone else {}
        if required := [name for name in new.get("required", ()) if name in old.get("required", ())]:
            new["required"] = required
        else:
            new.pop("required", None)


def _branches(subschema: Any, root: Any, kind: str, refs: tuple[str, ...] = ()) -> Iterator[Attributes]:
    """The parts of a subschema that describe an object or an array."""
    if not isinstance(subschema, dict):
        return
    if ref := subschema.get("$ref"):
        target = root if ref.startswith("#") and ref not in refs else None
        for name in ref.split("/")[1:]:
            target = target.get(name) if isinstance(target, dict) else None
        yield from _branches(target, root, kind, (*refs, ref))
    elif branches := subschema.get("oneOf") or subschema.get("anyOf"):
        for branch in branches:
            yield from _branches(branch, root, kind, refs)
    elif kind in subschema.get("type", ()) or ("properties" if kind == "object" else "items") in subschema:
        yield subschema


def _likeness(first: Attributes, second: Attributes) -> tuple[bool, int, int]:
    in_first, in_second = (branch.get("properties", {}) for branch in (first, second))
    equal = sum(subschema == in_second.get(name) for name, subschema in in_first.items())
    return first.get("title") == second.get("title"), equal, len(in_first.keys() & in_second.keys())


def _allows_all(subschema: Any) -> bool:
    return subschema is True or (isinstance(subschema, dict) and subschema.keys() <= set(NOTES))


def _carried(subschema: Any) -> Any:
    """Copies a subschema of the last version.

    One with a `$ref` allows anything, as its target may be gone.
    """
    return {} if '"$ref"' in json.dumps(subschema) else deepcopy(subschema)
