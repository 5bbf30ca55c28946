"""Fails a record in which a rule that hides or erases would miss its field.

The field may be there in a form that the rule's path does not reach: inside text that holds JSON, under
one name with dots in it, under a name that is spelled a little otherwise, or inside an envelope. A field
that is simply absent is no error. The messages name only what the pipeline file names.
"""

from collections.abc import Sequence
from typing import Final, NamedTuple

from worker.formats.message_keys import text_if_utf8
from worker.operations.effects import FieldSelection
from worker.operations.embedded_json import holds_match, json_text
from worker.operations.near_misses import NearMissCheck, TakenFields, TwinCheck
from worker.operations.path_checks import FLAT_SEPARATOR, PathCheck, in_envelope, in_packed, is_packed, missed
from worker.operations.scope import Scope
from worker.operations.spread_checks import SpreadCheck
from worker.records.names import NameTest, without_separators
from worker.records.paths import FieldPath, leaves
from worker.records.values import Record, Value
from worker.tables.matching import match_key
from worker.tables.topic import WRAPPED, unwrapped_key

ENVELOPE: Final = ("schema", "payload")


class Mixup(NamedTuple):
    """A record fails if it lacks the field that a rule names, and has the one that was probably meant."""

    named: FieldPath
    meant: FieldPath
    message: str
    is_flattened: bool = False  # If so, a reader notices the other field as it does for any rule's path.
    overwrites: bool = False  # If so, the other field will replace the named one, so having both fails too.


class KeyCheck:
    """Looks at the key of a message whose record an operation may delete."""

    def __init__(
        self,
        paths: Sequence[FieldPath],
        texts: frozenset[str] | None,
        taken: TakenFields,
        case_sensitive: bool,
    ) -> None:
        """`texts` are what the whole key is compared with, or None if a wrapped key is no mistake."""
        self._texts = texts
        self._checks = [PathCheck(path, 0, case_sensitive) for path in paths]
        self._near_misses = [NearMissCheck(path, 0, taken, False, case_sensitive) for path in paths]
        self._twins = TwinCheck(paths, case_sensitive)

    def inspect(self, key: Value) -> None:
        if isinstance(key, dict):
            _inspect_fields(key, self._checks, "key_format")
            for check in self._near_misses:
                check.inspect(key)
            self._twins.inspect(key)
        elif isinstance(key, str) and key.startswith("\0"):
            raise missed(
                "the key is read as text, but starts with a zero byte, as a schema's id or a binary number "
                "does; set the input's key_format to its format, or to bytes"
            )
        elif self._texts is not None and isinstance(text := text_if_utf8(key), str):
            self._inspect_text(text, self._texts)

    def _inspect_text(self, key: str, texts: frozenset[str]) -> None:
        if not key.startswith(WRAPPED) or key in texts or (inner := unwrapped_key(key)) == key:
            return
        if all(f'"{name}"' in key for name in ENVELOPE):
            raise missed(
                "the key is read as text, but is Kafka Connect's envelope of schema and payload; "
                "set the input's key_format: connect-json"
            )
        if any(value is not None and match_key(value) in texts for _, value in leaves(inner)):
            raise missed("the key's text wraps its value; set the input's key_format to its format")


class HeaderCheck:
    """Fails a message that lacks a header which decides a delete, and has it under another spelling."""

    def __init__(self, names: Sequence[str], taken: frozenset[str]) -> None:
        """`taken` holds the names that any delete reads."""
        self._names = {name: without_separators(name) for name in names}
        self._taken = taken

    def inspect(self, present: list[str]) -> None:
        for name, bare in self._names.items():
            if name not in present and any(
                header not in self._taken and without_separators(header) == bare for header in present
            ):
                raise missed(
                    f"the message lacks the header {name}, and has one that differs from it only in "
                    f"separators or letter case; name that header too, or write `{name}` if just that one "
                    "is meant"
                )


class MissCheck:
    """Checks that one operation misses no field of a record, and raises RecordError if it would."""

    def __init__(
        self,
        paths: Sequence[FieldPath],
        near_misses: Sequence[NearMissCheck],
        twins: TwinCheck,
        mixups: Sequence[Mixup],
        key: KeyCheck | None,
        headers: HeaderCheck | None,
        removal: FieldSelection | None,
        taken: TakenFields,
        case_sensitive: bool,
    ) -> None:
        self.paths = paths
        self.near_misses = near_misses
        self.twins = twins
        self.mixups = mixups
        self.removal = removal  # If it has patterns.
        # Whether a step above may make a field that would be a near miss, and that no reader can see.
        self.meets_made_names = False
        self.spread: SpreadCheck | None = None
        self._key = key
        self._headers = headers
        self._taken = taken
        self._matched_names = NameTest(lambda name: removal is not None and removal.matches(name))
        self._flat_names = NameTest(self._is_missed_flat_name)
        self._checks = [PathCheck(path, 0, case_sensitive) for path in paths]
        self._mixups = [
            (PathCheck(mixup.named, 0, case_sensitive), PathCheck(mixup.meant, 0, case_sensitive), mixup)
            for mixup in mixups
        ]
        # Such a pattern suits a name with dots in it, and may have been meant for a path.
        self.dotted = [candidate for candidate in removal.patterns if candidate.has_dot] if removal else []
        self._has_regex = taken.has_regex or any(
            pattern.is_regex for pattern in (removal.patterns if removal else ())
        )

    @property
    def needs_whole_record(self) -> bool:
        return bool(self.dotted) or self.meets_made_names

    @property
    def needs_every_record(self) -> bool:
        """Whether every record must be inspected, since no reader can vouch for one."""
        are_all_flattened = all(mixup.is_flattened for mixup in self.mixups)
        reads_message = self._key is not None or self._headers is not None
        return reads_message or self.needs_whole_record or not are_all_flattened

    @property
    def looks_in_envelope(self) -> bool:
        outside = any(path.names[0].lower() not in ENVELOPE for path in self.paths)
        return outside or bool(self.removal and not self.removal.nested)

    def inspect(self, record: Record, left: Record, scope: Scope) -> None:
        """Checks a record. `left` is what remains of it if the operation only removes, else the record."""
        _inspect_fields(left, self._checks, "format")
        for named, meant, mixup in self._mixups:
            if meant.has_field(left) and (mixup.overwrites or not named.has_field(record)):
                raise missed(mixup.message)
        if self.spread is not None:
            self.spread.inspect(record)
        if self._key is not None:
            self._key.inspect(scope.metadata(("key",)))
        if self._headers is not None:
            self._headers.inspect(scope.header_names())
        self.twins.inspect(record)
        if self._has_regex:
            scope.within_limits(self._inspect_names, record, left)
        else:
            self._inspect_names(record, left)

    def _inspect_names(self, record: Record, left: Record) -> None:
        payload = connect_payload(record)
        for check in self.near_misses:
            check.inspect(record)
            if payload is not None and not check.has_field(record):
                check.inspect(payload)
        if self.removal is not None:
            self._inspect_patterns(left, self.removal)

    def _inspect_patterns(self, record: Record, removal: FieldSelection) -> None:
        if self.dotted:
            self._inspect_paths(record, [])
        if removal.nested:
            self._inspect_nested(record, removal)
            return
        self._inspect_flat_names(record)
        if (payload := connect_payload(record)) is not None and any(map(removal.matches, payload)):
            raise in_envelope("a field that a pattern matches", "format", "nested: true")

    def _inspect_nested(self, node: Value, removal: FieldSelection) -> None:
        """Fails on a match inside JSON text or a packed Any, which patterns do not reach."""
        if isinstance(node, dict):
            self._inspect_flat_names(node)
            matched = self._matched_names.among(node)  # They are still there if they get new values.
            for name, value in node.items():
                if name not in matched:
                    self._inspect_nested(value, removal)
        elif isinstance(node, list):
            for element in node:
                self._inspect_nested(element, removal)
        elif is_packed(node):
            raise in_packed(
                "a field that a pattern matches", "remove the Any by name, or write nested: false"
            )
        elif (text := json_text(node)) is not None and holds_match(text, removal):
            raise missed(
                "a field that a pattern matches lies inside text that holds JSON; add the step "
                "parse_json: {field: PATH} for that text above this one, or remove the text first"
            )

    def _inspect_flat_names(self, node: Record) -> None:
        if self._flat_names.among(node):
            raise missed(
                "the record has a flattened name, and a pattern matches only a part of it; list the whole "
                "name in backticks, or add a pattern that matches it, such as one under `contains`"
            )

    def _is_missed_flat_name(self, name: str) -> bool:
        removal = self.removal
        return removal is not None and matches_part(name, removal) and not self._taken.has_name(name)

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
                        raise missed(
                            f"{pattern.text} fits the path of a nested field, but a pattern tests only a "
                            "field's own name; leave out the part up to the dot, or list the path in `names`"
                        )
                self._inspect_paths(value, [*paths[:1], *paths[1:][-3:], name])


def matches_part(name: str, removal: FieldSelection) -> bool:
    """Whether a pattern would match a field that a producer has flattened into this name."""
    if "." not in name and "[" not in name:
        return False
    parts = [part for part in FLAT_SEPARATOR.split(name) if part]
    return any(map(removal.matches, parts if removal.nested else parts[:1]))


def _inspect_fields(record: Record, checks: list[PathCheck], format_key: str) -> None:
    payload = record.get("payload") if "schema" in record else None
    for check in checks:
        check.inspect(record)
        if payload is not None and check.path.names[0].lower() not in ENVELOPE:
            check.inspect_payload(payload, format_key)


def connect_payload(record: Record) -> Record | None:
    payload = record.get("payload")
    return payload if isinstance(payload, dict) and "schema" in record else None
