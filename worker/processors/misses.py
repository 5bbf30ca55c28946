"""Fails a record in which a rule that hides or erases would miss its field.

The field may be there in a form that the rule's path does not reach: inside text that holds JSON, under
one name with dots in it, or inside Kafka Connect's envelope. A field that is simply absent is no error.
The messages name only what the pipeline file names.
"""

import json
import re
from collections.abc import Callable, Sequence
from typing import Final, NamedTuple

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
# A producer that flattens records writes legs[0].gps or legs.0.gps.
_FLAT_SEPARATOR: Final = re.compile(r"\]?[.\[]|\]\Z")


class Mixup(NamedTuple):
    """A record fails if it lacks the field that a rule names, and has the one that was probably meant."""

    named: FieldPath
    meant: FieldPath
    message: str
    is_flattened: bool = False  # If so, a reader notices the other field as it does for any rule's path.


class MissCheck:
    """Looks at a record just before an operation does or, if that only removes fields, at what is left."""

    def __init__(
        self,
        paths: Sequence[FieldPath],
        key_paths: Sequence[FieldPath],
        removal: FieldSelection | None,
        case_sensitive: bool,
        mixups: Sequence[Mixup] = (),
        reads_key: bool = False,
    ) -> None:
        self.paths = paths
        self.mixups = mixups
        self.reads_key = reads_key
        self.key_paths = key_paths
        self.removal = removal  # If it has patterns.
        self._checks = [_PathCheck(path, 0, case_sensitive) for path in paths]
        self._key_checks = [_PathCheck(path, 0, case_sensitive) for path in key_paths]
        self._mixups = [
            (_PathCheck(named, 0, case_sensitive), _PathCheck(meant, 0, case_sensitive), message)
            for named, meant, message, _ in mixups
        ]
        # Such a pattern suits a name with dots in it, and may have been meant for a path.
        self.dotted = [each for each in removal.patterns if each.has_dot] if removal else []

    @property
    def needs_every_record(self) -> bool:
        """If so, no reader can vouch for a record in its place."""
        return self.reads_key or bool(self.dotted) or not all(each.is_flattened for each in self.mixups)

    @property
    def looks_in_envelope(self) -> bool:
        outside = any(path.names[0].lower() not in ENVELOPE for path in self.paths)
        return outside or bool(self.removal and not self.removal.nested)

    def inspect(self, record: Record, scope: Scope) -> None:
        """Raises RecordError."""
        self._inspect(record, self._checks, "format")
        for named, meant, message in self._mixups:
            if meant.has_field(record) and not named.has_field(record):
                raise _missed(message)
        if self.reads_key:
            self._inspect_key(scope.metadata(("key",)))
        if (removal := self.removal) is None:
            return
        if any(pattern.is_regex for pattern in removal.patterns):
            scope.within_limits(self._inspect_patterns, record, removal)
        else:
            self._inspect_patterns(record, removal)

    def _inspect_key(self, key: Value) -> None:
        if isinstance(key, dict):
            self._inspect(key, self._key_checks, "key_format")
        elif isinstance(key, str) and key.startswith("\0"):
            raise _missed(
                "the key is read as text, but starts with a zero byte, as a schema's id or a binary number "
                "does; set the input's key_format to its format, or to bytes"
            )

    def _inspect_patterns(self, record: Record, removal: FieldSelection) -> None:
        if self.dotted:
            self._inspect_paths(record, [])
        if removal.nested:
            _inspect_texts(record, removal)
        elif (payload := connect_payload(record)) is not None and any(map(removal.matches, payload)):
            raise _in_envelope("a field that a pattern matches", "format", "nested: true")

    def _inspect_paths(self, node: Value, holders: list[str]) -> None:
        """`holders` spells the way to the node, from the top and from its nearest objects."""
        if isinstance(node, list):
            for element in node:
                self._inspect_paths(element, holders)
        elif isinstance(node, dict):
            for name, value in node.items():
                paths = [f"{holder}.{name}" for holder in holders]
                for pattern in self.dotted:
                    if any(map(pattern.matches, paths)):
                        raise _missed(
                            f"{pattern.text} fits the path of a nested field, but a pattern tests only a "
                            "field's own name; leave out the part up to the dot, or list the path in `names`"
                        )
                self._inspect_paths(value, [*paths[:1], *paths[1:][-3:], name])

    def _inspect(self, record: Record, checks: "list[_PathCheck]", format_key: str) -> None:
        payload = record.get("payload") if "schema" in record else None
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
        is_exact = path.is_quoted or isinstance(part, int) or (part == EVERY_FIELD and not self._next)
        self._flattened = None if is_exact else NameTest(lambda name: self._spelled_by(name) > 0)

    def _spelled_by(self, name: str) -> int:
        """The end of the parts that a flattening producer would have made this name of, or 0."""
        parts, end = self.path.folded(self._case_sensitive), self._depth
        name = fold(name, self._case_sensitive)
        pieces = [piece for piece in _FLAT_SEPARATOR.split(name) if piece]
        if len(pieces) < 2 or name == parts[end] or not name.startswith(pieces[0]):
            return 0
        for piece in pieces:
            if end == len(parts):
                break
            if parts[end] == EVERY_FIELD or piece == str(parts[end]):
                end += 1
            elif end == self._depth or not piece.isdecimal() or isinstance(parts[end], int):
                return 0
        return 0 if self._part == EVERY_FIELD and end == self._depth + 1 else end

    def _flattened_end(self, node: Record) -> int:
        """As `_spelled_by`, for a name of this object that holds the field or a part of it."""
        for name in self._flattened.among(node) if self._flattened else ():
            end, rest = self._spelled_by(name), self._next
            while rest and rest._depth < end:
                rest = rest._next
            if rest._is_in(node[name]) if rest else self._next or not self._spellings.among(node):
                return end
        return 0

    def has_field(self, node: Value) -> bool:
        """Whether the path reaches a field as it stands."""
        if isinstance(node, list):
            if not isinstance(self._part, int):
                return any(map(self.has_field, node))
            found = node[self._part : self._part + 1]
        else:
            found = [node[name] for name in self._spellings.among(node)] if isinstance(node, dict) else []
        return any(map(self._next.has_field, found)) if self._next else bool(found)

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

    def inspect_payload(self, payload: Value, format_key: str) -> None:
        if self._is_in(payload):
            raise _in_envelope(str(self.path), format_key, f"payload.{self.path}")

    def _inspect_object(self, node: Record) -> None:
        parts, depth = self.path.parts, self._depth
        if end := self._flattened_end(node):
            joined = _joined(parts[depth:end])
            if NameTest.equal_to(joined, self._case_sensitive).among(node) and end > depth + 1:
                what = f"a field whose own name spells {joined}"
                cure = f"write {FieldPath((*parts[:depth], joined, *parts[end:]))}"
            else:
                what = f"a flattened field for {joined} or a part of it"
                cure = "write its whole name in backticks, or a pattern,"
            raise _missed(
                f"the record has {what}, which the path {self.path} does not reach; "
                f"{cure} for that field, and {self.path.quoted()} for the nested one"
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
        if self._flattened_end(node):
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
    spelled = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts)
    return spelled[1:].replace(EVERY_FIELD, "*")


def _in_envelope(what: str, format_key: str, other_way: str) -> RecordError:
    return _missed(
        f"{what} lies inside Kafka Connect's envelope of schema and payload; "
        f"set the input's {format_key}: connect-json, or write {other_way}"
    )


def _missed(message: str) -> RecordError:
    return RecordError("RULE_WOULD_MISS", message)
