"""Whether a record has a field that a delete rule reads. If none has, the rule is probably misspelt."""

from collections.abc import Sequence
from contextlib import suppress

from worker.processors.operation import Operation, Scope
from worker.records.errors import RecordError
from worker.records.names import EVERY_FIELD, fold
from worker.records.paths import FieldPath
from worker.records.values import Value


def has_field(value: Value, names: Sequence[str], case_sensitive: bool) -> bool:
    """In any element of an array, and even if it is null."""
    if not names:
        return True
    if isinstance(value, list):
        return any(has_field(each, names, case_sensitive) for each in value)
    return isinstance(value, dict) and any(
        has_field(inner, names[1:], case_sensitive)
        for name, inner in value.items()
        if names[0] == EVERY_FIELD or fold(name, case_sensitive) == fold(names[0], case_sensitive)
    )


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


def input_paths(path: FieldPath, above: Sequence[Operation]) -> list[FieldPath] | None:
    """Where in an input record the field may lie, in any element. None if an operation above computes it."""
    paths = [path]
    for effects in reversed([each.effects for each in above]):
        if any(each.overlaps(written) for each in paths for written in effects.writes):
            return None
        for old, new in effects.moves:
            paths += [
                FieldPath(old.names + each.names[len(new.names) :]) for each in paths if each.overlaps(new)
            ]
    return paths
