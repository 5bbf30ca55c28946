"""Looks through a sample's results for what its author probably did not mean to let out."""

import ipaddress
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache, partial
from itertools import chain, groupby, islice
from typing import NamedTuple

from worker.authoring.contents import MOST_FIELDS, OVERFLOW, Contents, Place, names_in
from worker.authoring.samples import Result, Shown
from worker.config.mistakes import nearest
from worker.formats.json import encode_value
from worker.planning.lineage import lineage, sampled_input
from worker.planning.plan import Branch, Plan
from worker.records.errors import RecordError
from worker.records.paths import FieldPath
from worker.records.values import Value
from worker.sql.functions.string_characters import luhn_check

MOST_RECORDS = 10_000
# Bounds on the search for hidden values in one record: the characters read, and a field's values followed up.
MOST_SEARCHED, MOST_SUSPECTS = 1_000_000_000, 20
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
    line: int | None = None  # Where it was first seen.


class _Part(NamedTuple):
    """The texts that leave in one field, among the names of one object, in the key or in a header."""

    where: str
    texts: set[str]
    names: tuple[str, ...] | None = None  # Of the field.
    in_value: bool = True


class Audit:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._findings: dict[str, int] = {}
        self._fields: set[tuple[str, ...]] = set()
        self._hidden_fields = lru_cache(1_000)(partial(hidden_fields, plan))
        self.records = 0

    def see(self, result: Result) -> None:
        if self.records == MOST_RECORDS or result.before is None:
            return
        self.records += 1
        before = Contents(result.before)
        if len(self._fields) < MOST_FIELDS:
            self._fields.update(
                (*names_in(place), name)
                for place, names in before.names.items()
                for name in islice(names, MOST_FIELDS)
            )
        before.names.clear()
        for topic, messages in groupby(result.sent, lambda sent: sent.topic):
            parts = list(_parts(list(messages)))
            found = [
                f"{part.where} looks like {what}"
                for part in parts
                if (what := _looks_like(_joined(part.texts)))
            ]
            for branch in self._plan.branches:
                if branch.output.topic == topic:
                    found += (
                        _escapes(before, self._hidden_fields(branch, tuple(before.values)), parts)
                        if before.values
                        else ()
                    )
            for text in found:
                self._findings.setdefault(f"{topic}: {text}", result.sample.line)

    def findings(self) -> list[Finding]:
        if not self.records:
            return [Finding("there was no record to audit, so nothing is known of what leaves")]
        idle = [rule for rule in self._plan.rules if not rule.matched]
        return [
            *(Finding(f"{rule.step}: {rule.text} matched nothing{self._hint(rule.path)}") for rule in idle),
            *(Finding(text, line) for text, line in self._findings.items()),
        ]

    def _hint(self, path: FieldPath | None) -> str:
        if path is None:
            return ""
        fields = sorted(str(FieldPath(names)) for names in self._fields)
        deeper = (name for name in fields if name.lower().endswith(f".{path.names[-1].lower()}"))
        meant = next(deeper, None) or nearest(str(path), fields)
        return f"; the nearest field is {meant}" if meant and meant != str(path) else ""


def hidden_fields(plan: Plan, branch: Branch, places: tuple[Place, ...]) -> set[tuple[str, ...]]:
    """The fields that do not reach the output as themselves, in a record with values at these places."""
    try:
        return {each.path.names for each in lineage(plan, branch, sampled_input(_shaped(places))).hidden}
    except RecordError:
        return set()


def _shaped(places: Iterable[Place]) -> Value:
    inside: dict[str | int, list[Place]] = {}
    for place in filter(None, places):
        inside.setdefault(place[0], []).append(place[1:])
    if 0 in inside:
        return [_shaped(inside[0])]
    return {name: _shaped(rest) for name, rest in inside.items()} or True


def _parts(messages: list[Shown]) -> Iterator[_Part]:
    contents = Contents(b"[%b]" % b",".join(sent.value or b"null" for sent in messages))
    for place, values in contents.values.items():
        yield _Part(f"field {_spelled(place)}", _texts(values), names_in(place))
    for place, names in contents.names.items():
        yield _Part(f"a name in {_spelled(place) or 'the record'}", set(names))
    keys = Contents(encode_value([sent.key for sent in messages]))
    yield _Part("the key", _texts(chain(*keys.values.values())), in_value=False)
    for sent in messages:
        yield from (
            _Part(f"header {name}", {text}, in_value=False)
            for name, text in sent.header_texts.items()
            if text
        )


@lru_cache(MOST_FIELDS)
def _spelled(place: Place) -> str:
    return str(FieldPath(names_in(place)))


def _texts(values: Iterable[Value]) -> set[str]:
    return {str(value) for value in values if type(value) is not bool}


def _joined(texts: Iterable[str]) -> str:
    return "\n".join(texts)


def _escapes(before: Contents, hidden: set[tuple[str, ...]], parts: list[_Part]) -> Iterator[str]:
    everything = _joined(chain(*(part.texts for part in parts))).lower()
    exact = set[str]().union(*(part.texts for part in parts))
    searches = MOST_SEARCHED // (len(everything) + 1)
    for place, values in before.values.items():
        if (names := names_in(place)) not in hidden or OVERFLOW in names:
            continue
        suspects = []
        for value in dict.fromkeys(values):
            if (text := str(value)) in exact:
                suspects.append(value)
            elif len(text) >= SHORTEST_PART and searches:
                searches -= 1
                suspects += [value] * (text.lower() in everything)
        for part in parts if suspects else ():
            if part.names != names and any(_shows(value, part) for value in suspects[:MOST_SUSPECTS]):
                yield f"the value of {FieldPath(names)} is hidden, but still leaves in {part.where}"


def _shows(hidden: Value, part: _Part) -> bool:
    if isinstance(hidden, bool) or not (secret := str(hidden)):
        return False
    if secret in part.texts:
        return not part.in_value or len(secret) >= (
            SHORTEST_TEXT if isinstance(hidden, str) else SHORTEST_NUMBER
        )
    if len(secret) < SHORTEST_PART or secret.lower() not in (text := _joined(part.texts)).lower():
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
