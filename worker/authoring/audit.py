"""Looks through a sample's results for what its author probably did not mean to let out."""

import ipaddress
import re
from collections.abc import Iterator
from typing import NamedTuple

from worker.authoring.samples import Result, Shown
from worker.config.mistakes import nearest
from worker.planning.lineage import InputField, lineage, sampled_input
from worker.planning.plan import Branch, Plan
from worker.records.errors import RecordError
from worker.records.paths import FieldPath, leaves
from worker.records.values import Record, Value
from worker.sql.digest import value_text
from worker.sql.functions.string_characters import luhn_check

MOST_RECORDS = 10_000
MOST_NAMES = 5_000
# Shorter values turn up in other fields by chance.
SHORTEST_TEXT, SHORTEST_NUMBER, SHORTEST_PART = 3, 5, 5

_EMAIL = re.compile(r"[\w.+-]@[\w-]{1,63}(\.[\w-]{1,63}){0,9}\.[A-Za-z]{2}")
_PHONE = re.compile(
    r"(?<![\w.:+-])(\+[1-9]([ .()-]{0,2}\d){7,14}"
    r"|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}|0\d([ .-]\d\d){4})(?![\w:-]|\.\d)"
)
_ADDRESS = re.compile(
    r"(?<![\w.:])((\d{1,3}\.){3}\d{1,3}(?!\.?\w)|[0-9A-Fa-f]{1,4}(:[0-9A-Fa-f]{0,4}){2,7}(?![\w:]))"
)
_CARD = re.compile(r"(?<![\w.-])[2-6]\d{3}([ -]?\d){10,15}(?![\w.-])")


class Finding(NamedTuple):
    text: str
    line: int | None  # Where it was first seen.


class Audit:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._findings: dict[str, int] = {}
        self._names: set[str] = set()
        self.records = 0

    def see(self, result: Result) -> None:
        if self.records == MOST_RECORDS or result.before is None:
            return
        self.records += 1
        for path, _ in leaves(result.before) if len(self._names) < MOST_NAMES else ():
            self._names.update(str(FieldPath(path.names[:end])) for end in range(1, len(path.names) + 1))
        for sent in result.sent:
            parts = list(_parts(sent))
            found = [f"{where} looks like {what}" for where, _, text in parts if (what := _looks_like(text))]
            for branch in self._plan.branches:
                if branch.output.topic == sent.topic:
                    found += self._escapes(branch, result.before, parts)
            for text in found:
                self._findings.setdefault(f"{sent.topic}: {text}", result.sample.line)

    def findings(self) -> list[Finding]:
        idle = [rule for rule in self._plan.rules if not rule.matched and self.records]
        return [
            *(
                Finding(f"{rule.step}: {rule.text} matched nothing{self._hint(rule.path)}", None)
                for rule in idle
            ),
            *(Finding(text, line) for text, line in self._findings.items()),
        ]

    def _hint(self, path: FieldPath | None) -> str:
        if path is None:
            return ""
        deeper = sorted(name for name in self._names if name.lower().endswith(f".{path.names[-1].lower()}"))
        meant = next(iter(deeper), None) or nearest(str(path), self._names)
        return f"; the nearest field is {meant}" if meant and meant != str(path) else ""

    def _escapes(
        self, branch: Branch, before: Record, parts: list[tuple[str, FieldPath | None, str]]
    ) -> Iterator[str]:
        try:
            hidden = lineage(self._plan, branch, sampled_input(before)).hidden
        except RecordError:
            return
        for each in hidden:
            for where, path, text in parts:
                if (path is None or path.names != each.path.names) and _shows(
                    each, text, in_field=path is not None
                ):
                    yield f"the value of {FieldPath(each.path.names)} is hidden, but still leaves in {where}"


def _parts(sent: Shown) -> Iterator[tuple[str, FieldPath | None, str]]:
    """Each text that leaves: what to call its place, its path if it is a field, and the text."""
    for path, leaf in leaves(sent.value) if sent.value else ():
        yield from ((f"field {FieldPath(path.names)}", path, text) for text in _texts(leaf))
        for depth, name in enumerate(path.names):
            yield f"a name in {FieldPath(path.names[:depth]) if depth else 'the record'}", FieldPath(()), name
    for _, leaf in leaves(sent.key):
        yield from (("the key", None, text) for text in _texts(leaf))
    for name, data in sent.headers or ():
        yield f"header {name}", None, (data or b"").decode(errors="replace")


def _texts(leaf: Value) -> list[str]:
    return [value_text(each) for each in (leaf if isinstance(leaf, list) else [leaf]) if each is not None]


def _shows(hidden: InputField, text: str, in_field: bool) -> bool:
    if isinstance(hidden.value, bool) or not (secret := value_text(hidden.value)):
        return False
    is_text = isinstance(hidden.value, str)
    if secret == text:
        return not in_field or len(secret) >= (SHORTEST_TEXT if is_text else SHORTEST_NUMBER)
    if len(secret) < SHORTEST_PART or secret.lower() not in text.lower():
        return False
    # Digits turn up inside longer numbers and digests by chance.
    return not secret.isdigit() or re.search(rf"(?<![0-9a-f.]){secret}(?![0-9a-f])", text) is not None


def _looks_like(text: str) -> str | None:
    if _EMAIL.search(text):
        return "an email address"
    if any(_is_address(found[0]) for found in _ADDRESS.finditer(text)):
        return "an IP address"
    if any(luhn_check(re.sub("[ -]", "", found[0])) for found in _CARD.finditer(text)):
        return "a card number"
    return "a phone number" if _PHONE.search(text) else None


def _is_address(text: str) -> bool:
    try:
        return bool(ipaddress.ip_address(text))
    except ValueError:
        return False
