"""Notices a field that a record has in another shape than a rule's path describes."""

import re
from collections.abc import Sequence
from typing import Final

from worker.operations.embedded_json import json_text, text_holds
from worker.records.errors import RecordError
from worker.records.names import EVERY_FIELD, NameTest, fold
from worker.records.paths import FieldPath, Part
from worker.records.values import Packed, Record, Unpacked, Value

# A producer that flattens records writes legs[0].gps or legs.0.gps.
FLAT_SEPARATOR: Final = re.compile(r"\]?[.\[]|\]\Z")


class PathCheck:
    """Checks that a record has no unreachable form of a path, from the part at `depth` on."""

    def __init__(self, path: FieldPath, depth: int, case_sensitive: bool) -> None:
        self.path = path
        self._depth = depth
        self._case_sensitive = case_sensitive
        self._part = part = path.parts[depth]
        self._next = PathCheck(path, depth + 1, case_sensitive) if path.parts[depth + 1 :] else None
        self._spellings = NameTest.equal_to(str(part), case_sensitive)
        is_exact = path.is_quoted or isinstance(part, int) or (part == EVERY_FIELD and not self._next)
        self._flattened = None if is_exact else NameTest(lambda name: self._spelled_by(name) > 0)

    def _spelled_by(self, name: str) -> int:
        """The end of the parts that a flattening producer would have made this name of, or 0."""
        parts, end = self.path.folded(self._case_sensitive), self._depth
        name = fold(name, self._case_sensitive)
        pieces = [piece for piece in FLAT_SEPARATOR.split(name) if piece]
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
        """How many of the path's parts a flattened name in this object spells, or 0 if none does."""
        for name in self._flattened.among(node) if self._flattened else ():
            end, rest = self._spelled_by(name), self._next
            while rest and rest._depth < end:
                rest = rest._next
            if rest.is_in(node[name]) if rest else self._next or not self._spellings.among(node):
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
        elif is_packed(node):
            raise in_packed(str(self.path), f"remove {FieldPath(self.path.parts[: self._depth])} as a whole")
        elif (text := json_text(node)) is not None and text_holds(text, self.is_in, self.is_named_in):
            holder = FieldPath(self.path.parts[: self._depth])
            raise missed(
                f"{self.path} lies inside {holder}, which is text that holds JSON; "
                f"add the step parse_json: {{field: {holder}}} above this one"
            )

    def inspect_payload(self, payload: Value, format_key: str) -> None:
        if self.is_in(payload):
            raise in_envelope(str(self.path), format_key, f"payload.{self.path}")

    def _inspect_object(self, node: Record) -> None:
        parts, depth = self.path.parts, self._depth
        if end := self._flattened_end(node):
            joined = _joined(parts[depth:end])
            if NameTest.equal_to(joined, self._case_sensitive).among(node) and end > depth + 1:
                found_form = f"a field whose own name spells {joined}"
                cure = f"write {FieldPath((*parts[:depth], joined, *parts[end:]))}"
            else:
                found_form = f"a flattened field for {joined} or a part of it"
                cure = "write its whole name in backticks, or a pattern,"
            raise missed(
                f"the record has {found_form}, which the path {self.path} does not reach; "
                f"{cure} for that field, and {self.path.quoted()} for the nested one"
            )
        if is_packed(packed := node.get("value")) and not self._spellings.among(node):
            self.inspect(packed)
        if isinstance(packed, Unpacked) and not self._spellings.among(node) and self.is_in(packed):
            inside = FieldPath((*parts[:depth], "value", *parts[depth:]))
            raise missed(f"{self.path} lies in the message of a google.protobuf.Any; write {inside}")
        if isinstance(self._part, int):
            if self._next is None or self._next.is_in(node):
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
        if part == EVERY_FIELD and self._next and self._next.is_in(array):
            self._refuse("an array, whose elements need no *", ())
        if part.isdecimal() and not self.path.is_quoted and int(part) < len(array):
            self._refuse("an array", (int(part),))
        for element in array:
            self.inspect(element)

    def _refuse(self, shape: str, instead: tuple[Part, ...]) -> None:
        before, after = self.path.parts[: self._depth], self.path.parts[self._depth + 1 :]
        raise missed(f"{FieldPath(before)} is {shape}; write {FieldPath(before + instead + after)}")

    def is_in(self, node: Value) -> bool:
        """Whether the field is there, in any of its forms."""
        if isinstance(node, list):
            check = self._next if isinstance(self._part, int) else self
            return any(map(check.is_in, node)) if check else bool(node)
        if not isinstance(node, dict):
            return (text := json_text(node)) is not None and text_holds(text, self.is_in, self.is_named_in)
        if self._flattened_end(node):
            return True
        return any(self._next is None or self._next.is_in(node[name]) for name in self._spellings.among(node))

    def is_named_in(self, text: str) -> bool:
        name = self.path.names[-1]
        return name == EVERY_FIELD or fold(name, False) in fold(text, False)


def is_packed(value: Value) -> bool:
    return isinstance(value, Packed) and bool(value.value)


def in_packed(subject: str, cure: str) -> RecordError:
    return missed(
        f"{subject} may lie inside a google.protobuf.Any, which a pattern or a path through its `value` "
        f"opens only if the schema imports its message; or else {cure}"
    )


def _joined(parts: Sequence[Part]) -> str:
    spelled = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in parts)
    return spelled[1:].replace(EVERY_FIELD, "*")


def in_envelope(subject: str, format_key: str, other_way: str) -> RecordError:
    return missed(
        f"{subject} lies inside Kafka Connect's envelope of schema and payload; "
        f"set the input's {format_key}: connect-json, or write {other_way}"
    )


def missed(message: str) -> RecordError:
    return RecordError("RULE_WOULD_MISS", message)
