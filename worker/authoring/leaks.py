"""Looks in the messages that one record became for values that should not be there."""

import ipaddress
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from worker.authoring.contents import OVERFLOW, Contents, names_in
from worker.authoring.hidden import Hiding, Names
from worker.authoring.samples import Shown
from worker.formats.json import encode_value
from worker.planning.lineage import KEY
from worker.records.paths import FieldPath
from worker.records.values import Value
from worker.sql.functions.string_characters import luhn_check

# Shorter values turn up in other fields by chance.
SHORTEST_TEXT, SHORTEST_NUMBER, SHORTEST_PART = 3, 5, 5
# For one record: the characters searched for hidden values, and the values of one field that are followed up.
MOST_SEARCHED, MOST_SUSPECTS = 1_000_000_000, 20

_EMAIL = re.compile(r"[\w.+-]@[\w-]{1,63}(\.[\w-]{1,63}){0,9}\.[A-Za-z]{2}")
_PHONE = re.compile(
    r"(?<![\w.:+-])(\+[1-9]([ .()-]{0,2}\d){7,14}"
    r"|\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}|0\d([ .-]\d\d){4})(?![\w:-]|\.\d)"
)
_ADDRESS = re.compile(
    r"(?<![\w.:])((\d{1,3}\.){3}\d{1,3}(?!\.?\w)|[0-9A-Fa-f]{1,4}(:[0-9A-Fa-f]{0,4}){2,7}(?![\w:]))"
)
_CARD = re.compile(r"(?<![\w.-])[2-6]\d{3}([ -]?\d){10,15}(?![\w.-])")


class Spot(NamedTuple):
    """The texts that leave in one field, among the names of one object, in the key or in a header."""

    kind: str
    names: Names
    texts: set[str]

    def __str__(self) -> str:
        path = FieldPath(self.names)
        return {
            "field": f"field {path}",
            "names": f"a name in {path if self.names else 'the record'}",
            "key": "the key",
            "header": f"header {self.names[-1] if self.names else ''}",
        }[self.kind]


def spots_in(messages: list[Shown]) -> list[Spot]:
    contents = Contents(b"[%b]" % b",".join(sent.value or b"null" for sent in messages))
    spots = [Spot("field", names_in(place), _texts(values)) for place, values in contents.values.items()]
    spots += [Spot("names", names_in(place), set(names)) for place, names in contents.names.items()]
    if keys := [sent.key for sent in messages if sent.key is not None]:
        spots.append(Spot("key", KEY.names, _texts(chain(*Contents(encode_value(keys)).values.values()))))
    headers = {(name, text) for sent in messages for name, text in sent.header_texts.items() if text}
    return spots + [Spot("header", ("_kafka", "headers", name), {text}) for name, text in sorted(headers)]


def _texts(values: Iterable[Value]) -> set[str]:
    return {str(value) for value in values if type(value) is not bool}


def personal_forms(spots: list[Spot]) -> Iterator[tuple[Spot, str]]:
    """Each spot whose text looks personal, and what it looks like."""
    for spot in spots:
        if what := _looks_like("\n".join(spot.texts)):
            yield spot, what


def escapes(before: Contents, hiding: Hiding, spots: list[Spot]) -> Iterator[tuple[Names, Spot]]:
    """Each hidden field whose value leaves all the same, and where."""
    own = {spot.names: spot.texts for spot in spots if spot.kind == "field"}
    exact = set[str]().union(*(spot.texts for spot in spots))
    everything = "\n".join(exact).lower()
    searches = MOST_SEARCHED // (len(everything) + 1)
    for place, values in before.values.items():
        if (names := names_in(place)) not in hiding.hidden or OVERFLOW in names:
            continue
        suspects = []
        for value in dict.fromkeys(values):
            if (text := str(value)) in own.get(names, ()):
                continue  # The step left this one as it was.
            if text in exact:
                suspects.append(value)
            elif len(text) >= SHORTEST_PART and searches:
                searches -= 1
                suspects += [value] * (text.lower() in everything)
        for spot in spots if suspects else ():
            if (spot.kind, spot.names) != ("field", names) and any(
                shows(value, spot.texts, in_value=spot.kind in ("field", "names"))
                for value in suspects[:MOST_SUSPECTS]
            ):
                yield names, spot


def shows(hidden: Value, texts: Collection[str], *, in_value: bool = True) -> bool:
    """Whether the texts hold the hidden value. In a key or a header even a short one is no chance."""
    if isinstance(hidden, bool) or not (secret := str(hidden)):
        return False
    if secret in texts:
        return not in_value or len(secret) >= (SHORTEST_TEXT if isinstance(hidden, str) else SHORTEST_NUMBER)
    if len(secret) < SHORTEST_PART or secret.lower() not in (text := "\n".join(texts)).lower():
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
