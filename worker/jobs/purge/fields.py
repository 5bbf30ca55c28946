"""Tests whether a record's value, key or headers have the field that a delete rule reads."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from worker.operations.operation import Operation
from worker.operations.scope import Scope
from worker.records.errors import RecordError
from worker.records.names import EVERY_FIELD, fold
from worker.records.values import Value


def values_at(value: Value, names: Sequence[str], case_sensitive: bool) -> Iterator[Value]:
    """Yields the values at a path, in every element of an array, even if they are null."""
    if not names:
        yield value
    elif isinstance(value, list):
        for element in value:
            yield from values_at(element, names, case_sensitive)
    elif isinstance(value, dict):
        for name, inner in value.items():
            if names[0] == EVERY_FIELD or fold(name, case_sensitive) == fold(names[0], case_sensitive):
                yield from values_at(inner, names[1:], case_sensitive)


def has_field(value: Value, names: Sequence[str], case_sensitive: bool) -> bool:
    return any(True for _ in values_at(value, names, case_sensitive))


def message_fields(rule: Operation) -> list[tuple[str, ...]]:
    """The key's fields and the headers that a rule reads, by their names below `_kafka`."""
    references = [names for formula in rule.effects.formulas for names in formula.expression.references]
    return [
        (names[1].lower(), *names[2:])
        for names in references
        if len(names) > 2 and names[0].lower() == "_kafka" and names[1].lower() in ("key", "headers")
    ]


def has_message_field(scope: Scope, names: tuple[str, ...], case_sensitive: bool) -> bool:
    with suppress(RecordError):
        if names[0] == "headers":
            return scope.metadata(names[:2]) is not None
        return has_field(scope.metadata(names[:1]), names[1:], case_sensitive)
    return False
