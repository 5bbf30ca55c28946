"""Searches a sample's output messages for values that were hidden, or that look personal."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

from worker.authoring.contents import OVERFLOW, Contents, names_in, spelled
from worker.authoring.hidden import Hiding, Names
from worker.authoring.samples import Shown
from worker.authoring.words import is_common
from worker.formats.json import encode_value
from worker.planning.lineage import KEY, Traced
from worker.records.values import Value
from worker.sql.detectors import DESCRIPTIONS, KINDS, kinds_in
from worker.sql.treatment import REDACTED, TOKENIZED

# Shorter values turn up in other fields by chance.
SHORTEST_TEXT, SHORTEST_NUMBER, SHORTEST_PART = 3, 5, 5
# For one record: the characters searched for hidden values, and the values of one field that are followed up.
MOST_SEARCHED, MOST_SUSPECTS = 1_000_000_000, 20

# Most fields repeat a few values.
_kinds_in_short = lru_cache(20_000)(kinds_in)


class Spot(NamedTuple):
    """The texts that leave in one field, among the names of one object, or in a part of the message."""

    kind: str
    names: Names
    texts: set[str]

    def __str__(self) -> str:
        path = spelled(self.names)
        return {
            "field": f"field {path}",
            "names": f"a name in {path if self.names else 'the record'}",
            "key": "the key",
            "topic": "the topic's name",
            "header": f"header {self.names[-1] if self.names else ''}",
        }[self.kind]


def spots_in(messages: list[Shown], own_names: set[str]) -> list[Spot]:
    """Gathers the texts that leave, by place. `own_names` are field names in the pipeline, so no data."""
    contents = Contents(b"[%b]" % b",".join(sent.value or b"null" for sent in messages))
    spots = [Spot("field", names_in(place), _texts(values)) for place, values in contents.values.items()]
    for place, names in contents.names.items():
        if others := names.keys() - own_names:
            spots.append(Spot("names", names_in(place), others))
    if keys := [sent.key for sent in messages if sent.key is not None]:
        spots.append(Spot("key", KEY.names, _texts(chain(*Contents(encode_value(keys)).values.values()))))
    headers = {(name, text) for sent in messages for name, text in sent.header_texts.items() if text}
    return spots + [Spot("header", ("_kafka", "headers", name), {text}) for name, text in sorted(headers)]


def _texts(values: Iterable[Value]) -> set[str]:
    return {str(value) for value in values if type(value) is not bool}


def personal_forms(hiding: Hiding, spots: list[Spot]) -> Iterator[tuple[Spot, str]]:
    """Each spot whose text looks personal, and what it looks like."""
    for spot in spots:
        text = "\n".join(spot.texts)
        treated = _treated(hiding, spot)
        if treated and not _keeps_text(treated):
            continue
        kinds = (_kinds_in_short if len(text) < 1_000 else kinds_in)(text)
        # A token has the form of the number that it stands for.
        if kinds := kinds & {"email"} if treated and treated.treatment.rank == TOKENIZED.rank else kinds:
            yield spot, DESCRIPTIONS[min(kinds, key=KINDS.index)]


def _treated(hiding: Hiding, spot: Spot) -> Traced | None:
    """What a hiding function has put in this spot, or in the object around it."""
    if hiding.treated:
        for end in range(len(spot.names), 0, -1):
            if leaf := hiding.treated.get(spot.names[:end]):
                return leaf
    return None


def _keeps_text(treated: Traced) -> bool:
    """Whether the function changes only some of a text, so that the rest is still to be looked at."""
    return treated.treatment.rank in (REDACTED.rank, TOKENIZED.rank)


def _is_expected(hiding: Hiding, names: Names, spot: Spot) -> bool:
    """Whether it is no leak that the spot has the value of this field."""
    if treated := _treated(hiding, spot):
        return not _keeps_text(treated) or any(source.path.names == names for source in treated.sources)
    return spot.kind == "field" and spot.names in (names, hiding.folded_into.get(names))


def escapes(before: Contents, hiding: Hiding, spots: list[Spot]) -> Iterator[tuple[Names, Spot]]:
    """Each hidden field whose value leaves all the same, and where."""
    field_texts = {spot.names: spot.texts for spot in spots if spot.kind == "field"}
    exact = set[str]().union(*(spot.texts for spot in spots))
    outside = [spot.texts for spot in spots if spot.kind in ("key", "header", "topic")]
    everything = "\n".join(exact).lower()
    searches = MOST_SEARCHED // (len(everything) + 1)
    lowered: list[str] = []
    for place, values in before.values.items():
        if (names := names_in(place)) not in hiding.hidden or OVERFLOW in names:
            continue
        suspects = []
        for value in dict.fromkeys(values):
            if type(value) is bool or (text := str(value)) in field_texts.get(names, ()):
                continue  # The step left this one as it was.
            if text in exact and (
                len(text) >= SHORTEST_TEXT or any(text in outside_texts for outside_texts in outside)
            ):
                suspects.append(value)
            elif len(text) >= SHORTEST_PART and searches:
                searches -= 1
                suspects += [value] * (text.lower() in everything)
        if suspects and not lowered:
            lowered = ["\n".join(spot.texts).lower() for spot in spots]
        for value in suspects[:MOST_SUSPECTS]:
            piece = str(value).lower()
            for spot in [spot for spot, text in zip(spots, lowered, strict=True) if piece in text]:
                in_value = spot.kind in ("field", "names")
                if not _is_expected(hiding, names, spot) and shows(value, spot.texts, in_value=in_value):
                    yield names, spot


def shows(hidden: Value, texts: Collection[str], *, in_value: bool = True) -> bool:
    """Whether the texts hold the hidden value. In a key or a header even a short one is no chance.

    A word such as `Unknown` tells nothing, wherever it stands.
    """
    if isinstance(hidden, bool) or not (secret := str(hidden)) or is_common(secret):
        return False
    if secret in texts:
        return not in_value or len(secret) >= (SHORTEST_TEXT if isinstance(hidden, str) else SHORTEST_NUMBER)
    if len(secret) < SHORTEST_PART or secret.lower() not in (text := "\n".join(texts)).lower():
        return False
    # Digits turn up inside longer numbers, fractions and digests by chance.
    alone = rf"(?<![0-9a-f])(?<![0-9]\.){secret}(?![0-9a-f])"
    return not secret.isdigit() or re.search(alone, text) is not None
