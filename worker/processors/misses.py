"""Fails a record in which a rule that hides or erases would miss its field.

The field may be there in a form that the rule's path does not reach: inside text that holds JSON, under
one name with dots in it, or inside Kafka Connect's envelope. A field that is simply absent is no error.
The messages name only what the pipeline file names.
"""

import json
from collections.abc import Callable, Sequence
from typing import Final

from worker.processors.effects import FieldSelection
from worker.processors.operation import Scope
from worker.records.errors import RecordError
from worker.records.names import EVERY_FIELD, NameTest, fold
from worker.records.paths import FieldPath, Part
from worker.records.types import BINARY
from worker.records.values import Packed, Record, Typed, Value

ENVELOPE: Final = ("schema", "payload")
# What text may start with before the bracket of the JSON that it holds. JSON may be text within text.
JSON_PADDING: Final = ' \t\r\n\ufeff"'


class MissCheck:
    """Looks at a record just before an operation does or, if that only removes fields, at what is left."""

    def __init__(
        self,
        paths: Sequence[FieldPath],
        key_paths: Sequence[FieldPath],
        removal: FieldSelection | None,
        case_sensitive: bool,
    ) -> None:
        self.paths = paths
        self.key_paths = key_paths
        self.removal = removal  # If it has patterns.
        self._checks = [_PathCheck(path, 0, case_sensitive) for path in paths]
        self._key_checks = [_PathCheck(path, 0, case_sensitive) for path in key_paths]

    @property
    def looks_in_envelope(self) -> bool:
        outside = any(path.names[0].lower() not in ENVELOPE for path in self.paths)
        return outside or bool(self.removal and not self.removal.nested)

    def inspect(self, record: Record, scope: Scope) -> None:
        """Raises RecordError."""
        self._inspect(record, self._checks, "format")
        if self._key_checks and isinstance(key := scope.metadata(("key",)), dict):
            self._inspect(key, self._key_checks, "key_format")
        if (removal := self.removal) is None:
            return
        if removal.nested:
            _inspect_texts(record, removal)
        elif (payload := connect_payload(record)) is not None and any(map(removal.matches, payload)):
            raise _in_envelope("a field that a pattern matches", "format", "nested: true")

    def _inspect(self, record: Record, checks: "list[_PathCheck]", format_key: str) -> None:
        payload = connect_payload(record)
        for check in checks:
            check.inspect(record)
            if payload is not None and check.path.names[0].lower() not in ENVELOPE:
                check.inspect_payload(payload, format_key)


class _PathCheck:
    """For what is left of a path from one of its parts on."""

    def __init__(self, path: FieldPath, depth: int, case_sensitive: bool) -> None:
        self.path = path
        self._depth = depth
        self._case_sensitive = case_sensitive
        self._part = part = path.parts[depth]
        self._next = _PathCheck(path, depth + 1, case_sensitive) if path.parts[depth + 1 :] else None
        self._spellings = NameTest.equal_to(str(part), case_sensitive)
        # Each run of parts from here, as the one name that a flattening producer makes of it.
        ends = () if path.is_quoted or isinstance(part, int) else range(depth + 2, len(path.parts) + 1)
        self._joined = {fold(_joined(path.parts[depth:end]), case_sensitive): end for end in ends}
        self._flattened = NameTest(lambda name: fold(name, case_sensitive) in self._joined) if ends else None

    def inspect(self, node: Value) -> None:
        if isinstance(node, dict):
            self._inspect_object(node)
        elif isinstance(node, list):
            self._inspect_array(node)
        elif _is_packed(node):
            raise _in_packed(str(self.path), f"remove {FieldPath(self.path.parts[: self._depth])} as a whole")
        elif (text := json_text(node)) is not None and _holds(text, self._is_in, self._is_named_in):
            holder = FieldPath(self.path.parts[: self._depth])
            raise _missed(
                f"{self.path} lies inside {holder}, which is text that holds JSON; "
                f"add the step parse_json: {{field: {holder}}} above this one"
            )

    def inspect_payload(self, payload: Record, format_key: str) -> None:
        if self._is_in(payload):
            raise _in_envelope(str(self.path), format_key, f"payload.{self.path}")

    def _inspect_object(self, node: Record) -> None:
        parts, depth = self.path.parts, self._depth
        for name in self._flattened.among(node) if self._flattened else ():
            end = self._joined[fold(name, self._case_sensitive)]
            flat = FieldPath((*parts[:depth], _joined(parts[depth:end]), *parts[end:]))
            raise _missed(
                f"the record has a field whose own name spells {_joined(parts[depth:end])}, which the path "
                f"{self.path} does not reach; write {flat} for that field, and {self.path.quoted()} for the "
                "nested one"
            )
        if _is_packed(packed := node.get("value")) and not self._spellings.among(node):
            self.inspect(packed)
        if isinstance(self._part, int):
            if self._next is None or self._next._is_in(node):
                self._refuse("an object, not an array", ())
        elif self._next:
            for name in self._spellings.among(node):
                self._next.inspect(node[name])

    def _inspect_array(self, array: list[Value]) -> None:
        part = self._part
        if isinstance(part, int):
            if self._next and part < len(array):
                self._next.inspect(array[part])
            return
        if part == EVERY_FIELD and self._next and self._next._is_in(array):
            self._refuse("an array, whose elements need no *", ())
        if part.isdecimal() and not self.path.is_quoted and int(part) < len(array):
            self._refuse("an array", (int(part),))
        for element in array:
            self.inspect(element)

    def _refuse(self, what: str, instead: tuple[Part, ...]) -> None:
        before, after = self.path.parts[: self._depth], self.path.parts[self._depth + 1 :]
        raise _missed(f"{FieldPath(before)} is {what}; write {FieldPath(before + instead + after)}")

    def _is_in(self, node: Value) -> bool:
        """Whether the field is there, in any of its forms."""
        if isinstance(node, list):
            check = self._next if isinstance(self._part, int) else self
            return any(map(check._is_in, node)) if check else bool(node)
        if not isinstance(node, dict):
            return (text := json_text(node)) is not None and _holds(text, self._is_in, self._is_named_in)
        if self._flattened and self._flattened.among(node):
            return True
        return any(
            self._next is None or self._next._is_in(node[name]) for name in self._spellings.among(node)
        )

    def _is_named_in(self, text: str) -> bool:
        name = self.path.names[-1]
        return name == EVERY_FIELD or fold(name, False) in fold(text, False)


def _inspect_texts(node: Value, removal: FieldSelection) -> None:
    """Patterns reach into every object, but not into text."""
    if isinstance(node, dict):
        for value in node.values():
            _inspect_texts(value, removal)
    elif isinstance(node, list):
        for element in node:
            _inspect_texts(element, removal)
    elif _is_packed(node):
        raise _in_packed("a field that a pattern matches", "remove the Any by name, or write nested: false")
    elif (text := json_text(node)) is not None and holds_match(text, removal):
        raise _missed(
            "a field that a pattern matches lies inside text that holds JSON; add the step "
            "parse_json: {field: PATH} for that text above this one, or remove the text first"
        )


def holds_match(node: Value, removal: FieldSelection) -> bool:
    """Whether a pattern matches a name in the value, or in JSON that its text holds."""
    if isinstance(node, dict):
        return any(removal.matches(name) or holds_match(value, removal) for name, value in node.items())
    if isinstance(node, list):
        return any(holds_match(element, removal) for element in node)
    text = json_text(node)
    return (
        text is not None
        and _may_spell_match(text, removal)
        and _holds(
            text,
            lambda parsed: holds_match(parsed, removal),
            lambda broken: any(removal.matches(each.rpartition('"')[2]) for each in broken.split('":')[:-1]),
        )
    )


def _is_packed(value: Value) -> bool:
    return isinstance(value, Packed) and bool(value.value)


def _in_packed(what: str, cure: str) -> RecordError:
    return _missed(f"{what} may lie inside a google.protobuf.Any, which Tailrace does not open; {cure}")


def _may_spell_match(text: str, removal: FieldSelection) -> bool:
    """Most text can be cleared without parsing it."""
    if '"' not in text:
        return False
    if "\\u" in text or not text.isascii():
        return True
    lower = text.lower()
    return any(
        pattern.is_regex
        or not (pattern.example.isascii() and pattern.example.isidentifier())
        or pattern.example.lower() in lower
        for pattern in removal.patterns
    )


def json_text(value: Value) -> str | None:
    """The text or binary value, if it starts as a JSON object or array does."""
    if isinstance(value, str):
        return value if value.lstrip(JSON_PADDING).startswith(("{", "[")) else None
    is_binary = isinstance(value, Typed) and value.type is BINARY
    return json_text(value.value.decode(errors="replace")) if is_binary else None


def _holds(text: str, test: Callable[[Value], bool], test_broken: Callable[[str], bool]) -> bool:
    """JSON that is cut off or malformed shows its fields to a person all the same."""
    try:
        return test(json.loads(text.lstrip("\ufeff")))
    except (ValueError, RecursionError):
        return "{" in text and test_broken(text)


def connect_payload(record: Record) -> Record | None:
    payload = record.get("payload")
    return payload if isinstance(payload, dict) and "schema" in record else None


def _joined(parts: Sequence[Part]) -> str:
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts)[1:]


def _in_envelope(what: str, format_key: str, other_way: str) -> RecordError:
    return _missed(
        f"{what} lies inside Kafka Connect's envelope of schema and payload; "
        f"set the input's {format_key}: connect-json, or write {other_way}"
    )


def _missed(message: str) -> RecordError:
    return RecordError("RULE_WOULD_MISS", message)
