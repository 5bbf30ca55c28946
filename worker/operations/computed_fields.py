"""Searches the fields that steps have computed, which no reader has seen, on behalf of a later remover."""

from collections.abc import Sequence
from typing import final

from worker.operations.effects import FieldSelection
from worker.operations.embedded_json import json_text
from worker.records.names import NameTest, fold
from worker.records.paths import FieldPath
from worker.records.values import Packed, Record, Value


@final
class ComputedFields:
    """Tells whether a remover's patterns may have work, or may miss a field, in what was computed."""

    def __init__(self, paths: Sequence[FieldPath], removal: FieldSelection) -> None:
        roots = {fold(path.names[0], False) for path in paths}
        self._roots = NameTest(lambda name: fold(name, False) in roots)
        self._suspects = NameTest(lambda name: "." in name or "[" in name or removal.matches(name))

    def concern_remover(self, record: Record) -> bool:
        for name in self._roots.among(record):
            if self._suspects.passes(name) or self._holds_suspect(record[name]):
                return True
        return False

    def _holds_suspect(self, value: Value) -> bool:
        if isinstance(value, dict):
            for name, inner in value.items():
                if self._suspects.passes(name) or self._holds_suspect(inner):
                    return True
        elif isinstance(value, list):
            for element in value:
                if self._holds_suspect(element):
                    return True
        return isinstance(value, Packed) or json_text(value) is not None
