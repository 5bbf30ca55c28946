"""Decides for `init` whether to keep, hide or leave out one field, by its name and its values.

Fractions and booleans are kept unless something speaks against them. Whole numbers and text are left out
unless something speaks for them.
"""

import re
from collections.abc import Collection
from itertools import filterfalse, pairwise
from typing import NamedTuple

from worker.authoring.init import forms, words
from worker.authoring.init.forms import most
from worker.authoring.init.survey import SeenField
from worker.authoring.init.words import Words, words_of
from worker.authoring.sensitive import sensitive_kind
from worker.records.values import Value

# About 11 km.
DEGREES = 0.1
_MOST_LABELS = 300
_NO_NUMBER = {"", "-", "n/a", "na", "nan", "null", "none", "unknown", "infinity", "-infinity"}


class Decision(NamedTuple):
    keeps: bool
    why: str = ""
    expression: str | None = None  # The SQL over `_value` that hides the field.
    # Whether its values point to someone, so that no other field may show them either.
    is_personal: bool = False


KEEP = Decision(True)


def personal(why: str) -> Decision:
    return Decision(False, why, is_personal=True)


class FieldJudge:
    def __init__(self, names: tuple[str, ...], field: SeenField, is_one_of_a_pair: bool) -> None:
        """`is_one_of_a_pair` says that it and a field beside it look like a latitude and a longitude."""
        self._name = words_of(names[-1]) if names else ()
        self._parents = [words_of(name) for name in names[:-1]]
        if _is_value(self._name) and self._parents and _is_identifying(self._parents[-1]):
            self._name = self._parents.pop()
        elif _is_value(self._name[-1:]) and _is_identifying(self._name[:-1]):
            self._name = self._name[:-1]
        self._is_last_digits = bool(names) and bool(
            re.search(r"(?i)last[_ -]?4(?:[_ -]?digits)?$", names[-1])
        )
        self._is_numbered = bool(names) and names[-1][-1:].isdigit()
        self._field = field
        self._is_one_of_a_pair = is_one_of_a_pair
        self._values = [value for value in field.values if type(value) is not bool]

    def decision(self) -> Decision:
        if not self._field.values or self._values == [""]:
            return Decision(False, "it was always empty, so nothing is known of it")
        texts = [value for value in self._values if type(value) is str]
        # Numbers come as text too, and a missing one as a word.
        odd = [text for text in texts if not forms.is_number(text)]
        if not self._values:
            return KEEP
        if self._is_last_digits:
            return personal("its name says that it is a part of a card's or a document's number")
        if len(odd) < len(self._values) and all(text.lower() in _NO_NUMBER for text in odd):
            numbers = [float(value) for value in self._values if value not in odd]
            return self._numbers(
                numbers, is_text=bool(texts), has_gaps=len(numbers) < len(self._field.values)
            )
        return self._texts([str(value) for value in self._values if value != ""])

    def _numbers(self, numbers: list[float], is_text: bool, has_gaps: bool) -> Decision:
        name = self._name
        is_measured = words.MEASUREMENT.is_in(
            tuple(filterfalse(words.VAGUE_MEASUREMENT.has, name)) if _personal_kind(name) else name
        )
        is_whole = all(number.is_integer() for number in numbers)
        if why := self._position(numbers, is_measured):
            if has_gaps or any(abs(number) > 360 for number in numbers):
                return personal(f"{why}, but not all of it is in degrees")
            return self._treated(why, f"bucket({'double({})' if is_text else '{}'}, {DEGREES})")
        # As in `sensor2`, which is a reading and no id.
        is_measured |= self._is_numbered and words.SUBJECT.ends(name)
        # As in `mac_retries`, which counts something of the thing that has the id.
        is_measured |= _tells_of_an_id(name) and max(map(abs, numbers)) < 1e3
        is_index = words.INDEX.ends(name) and words.SUBJECT.ends(name[:-1])
        is_subject = len(name) == 1 and words.SUBJECT_ALONE.is_in(name) and not self._is_numbered
        if is_whole and (is_index or is_subject or self._is_named_as_id(is_measured)):
            return self._by_name() or self._hashed("its name says that it is an id")
        if not is_measured and (found := self._by_name() or self._by_parents()):
            return found
        if is_measured or not is_whole or words.TIME.is_in(name) or most(numbers, forms.is_epoch):
            return KEEP
        # Digits that are written as text are seldom meant to be added up.
        if most(numbers, lambda number: abs(number) >= (1e3 if is_text or words.NUMBER.ends(name) else 1e8)):
            return self._hashed("it looks like an id")
        label = self._label_name
        if words.LABEL.ends(label) or words.PRODUCT.ends(label):
            return KEEP
        if any(map(words.MEASUREMENT.ends, self._parents[-1:])):
            return KEEP
        return Decision(False, "it is a whole number that could be anything, such as a short id")

    @property
    def _label_name(self) -> Words:
        """The name's words without a last one that adds nothing, as in `status_code`."""
        return self._name[:-1] if self._name[1:] and self._name[-1] in ("code", "name") else self._name

    def _position(self, numbers: list[float], is_measured: bool) -> str | None:
        name, lengths = self._name, self._field.lengths
        if names_a_coordinate(name) and not (is_measured and all(degree.is_integer() for degree in numbers)):
            return "its name says that it is a position"
        if is_measured or words.COORDINATE.is_in(name):
            return None
        if any(map(names_a_coordinate, self._parents[-1:])):
            return "the name of the object around it says that it is a position"
        in_place = any(words.PLACE.is_in(parent) or words.GEO.is_in(parent) for parent in self._parents[-1:])
        # The third number of a GeoJSON position is a height.
        degrees = (
            [degree for degree in numbers if not degree.is_integer() and abs(degree) <= 180]
            if 3 in lengths
            else numbers
        )
        is_axis = name in (("x",), ("y",))
        # A valve has a position too, and only an array of them is a place.
        place = name[:-1] if name[-1:] in (("x",), ("y",)) else name
        is_named = words.PLACE.ends(place) and (lengths or name[-1] not in ("position", "pos"))
        is_named = is_named or words.GEO.is_in(name)
        if (is_named or in_place) and degrees and forms.are_degrees(degrees, 2 if lengths else 4):
            return "it looks like a position"
        if in_place and is_axis and most(numbers, lambda degree: abs(degree) > 1e5):
            return "it looks like a position"
        if any(map(words.MEASUREMENT.is_in, self._parents[-1:])):
            return None
        is_pair = self._is_one_of_a_pair or (lengths == {2} and forms.are_position_pairs(numbers))
        is_triple = lengths == {3} and forms.are_position_triples(numbers)
        return "it looks like a position" if is_pair or is_triple else None

    def _texts(self, texts: list[str]) -> Decision:
        name = self._name
        if all(forms.is_position(str(value)) for value in self._field.values):
            rounded = f"transform(split({{}}, ','), part -> string(bucket(double(trim(part)), {DEGREES})))"
            return self._treated("it looks like a position", f"array_join({rounded}, ',')")
        if (
            words.COORDINATE.is_in(name)
            or words.EXACT_PLACE.is_in(name)
            or forms.has_position("\n".join(texts))
        ):
            return personal("it may hold a position")
        if self._is_labels(texts) and not self._describes_a_person():
            # As in {"type": "blood_glucose", "value": 5.4}.
            kind = next(filter(None, map(sensitive_kind, texts)), None)
            return Decision(False, f"some of its values are about {kind}") if kind else KEEP
        if words.DEVICE_ID.is_in(name):
            return self._hashed("its name says that it is an id")
        if found := self._by_name() or self._by_parents():
            return found
        if all(forms.is_time(text) or (text.isdecimal() and forms.is_epoch(float(text))) for text in texts):
            return personal("it looks like a date of birth") if forms.are_birthdays(texts) else KEEP
        if self._is_named_as_id(False) and not most(texts, lambda text: " " in text):
            return self._hashed("its name says that it is an id")
        if form := forms.personal_form(texts):
            hint = "; ip_prefix(_value) would keep its network" if "IP" in form else ""
            return personal(f"some of it looks like {form}{hint}")
        if all(map(forms.is_quantity, texts)) and (
            words.MEASUREMENT.is_in(name) or most(texts, _has_fraction)
        ):
            return KEEP
        if most(texts, forms.is_id):
            return self._hashed("it looks like an id")
        if self._is_unnamed_labels(texts):
            return KEEP
        if most(texts, forms.is_json):
            return Decision(False, "it is text that holds JSON; open it with parse_json to keep some of it")
        if words.SUBJECT.is_in(name):
            return personal("its name says that it may tell who or what this is")
        return Decision(False, "it is text that could hold anything, such as a name")

    def _is_labels(self, texts: list[str]) -> bool:
        name = self._label_name
        if len(texts) > _MOST_LABELS and name[-1:] != ("sku",):
            return False
        if words.PRODUCT.ends(name):
            return all(map(forms.is_product, texts)) and not forms.personal_form(
                [text for text in texts if not text[0].isdigit()]
            )
        if words.PERSONAL[words.TRAIT].is_in(name) or not all(map(forms.is_label, texts)):
            return False
        # As in {"name": "temperature", "value": 21.5}.
        may_name_one = not (words.SUBJECT.is_in(name) or (_personal_kind(name) and name != ("name",)))
        is_named = words.LABEL.ends(name) or (may_name_one and _name_measurements(name, texts))
        return is_named and not forms.personal_form(texts)

    def _describes_a_person(self) -> bool:
        """Whether the field describes a person, as an address's `state` does and a card's `type` does not."""
        kinds = set(map(_personal_kind, self._parents))
        return "country" not in self._name and not kinds.isdisjoint({words.ADDRESS, words.TRAIT})

    def _is_unnamed_labels(self, texts: list[str]) -> bool:
        if len(texts) > 20 or words.SUBJECT.ends(self._name) or not all(map(forms.is_label, texts)):
            return False
        known = sum(words.LABEL_VALUE.is_in(words_of(text)) for text in texts)
        return 2 * known >= len(texts) and not any(" " in text for text in texts)

    def _is_named_as_id(self, is_measured: bool) -> bool:
        name = self._name
        if words.ID.ends(name) or (not is_measured and (words.ID.is_in(name) or words.DEVICE_ID.is_in(name))):
            return True
        if not is_measured and any(map(words.ID.ends, self._parents[-1:])):
            return True
        subject = tuple(word for word in name if not words.NUMBER.has(word)) or name
        is_count = subject[-1:] and subject[-1].endswith("s") and not self._field.arrays
        return words.SUBJECT.ends(subject) and not is_measured and not is_count and name[0] != "num"

    def _by_name(self) -> Decision | None:
        kind = _personal_kind(self._name)
        return personal(f"its name says that it is {kind}") if kind else None

    def _by_parents(self) -> Decision | None:
        kind = next(filter(None, map(_personal_kind, self._parents)), None)
        return personal(f"the name of the object around it says that it is {kind}") if kind else None

    def _hashed(self, why: str) -> Decision:
        return self._treated(why, "pseudonym({})")

    def _treated(self, why: str, template: str) -> Decision:
        """Applies the expression to the value, or to each element of its arrays."""
        if not self._field.has_one_shape:
            return personal(f"{why}, and it does not always have the same shape")
        variables = ["_value", *(f"x{level or ''}" for level in range(self._field.deepest))]
        expression = template.format(variables[-1])
        for array, element in reversed(list(pairwise(variables))):
            expression = f"transform({array}, {element} -> {expression})"
        return Decision(True, why, expression, is_personal=True)


def _personal_kind(name: Words) -> str | None:
    return next((kind for kind, vocabulary in words.PERSONAL.items() if vocabulary.is_in(name)), None)


def _is_value(name: Words) -> bool:
    return len(name) == 1 and words.VALUE.is_in(name)


def _is_identifying(name: Words) -> bool:
    if names_a_coordinate(name) or _personal_kind(name[-1:]):
        return True
    return any(vocabulary.ends(name) for vocabulary in (words.ID, words.DEVICE_ID, words.GEO, words.PLACE))


def names_a_coordinate(name: Words) -> bool:
    """Whether a name means a latitude or longitude, as `gps_lat` does and `lat_accel` does not."""
    return words.COORDINATE.is_in(name) and not words.NO_COORDINATE.ends(name)


def _tells_of_an_id(name: Words) -> bool:
    is_id = any(vocabulary.ends(name) for vocabulary in (words.DEVICE_ID, words.NUMBER, words.SUBJECT))
    return words.DEVICE_ID.is_in(name[:-1]) and not (is_id or words.ID.is_in(name))


def _name_measurements(name: Words, texts: list[str]) -> bool:
    """Whether the texts name measurements. `home/okafor/temp` does not, since it says whose it is."""
    if any(re.search(r"[/:'\u2019]", text) for text in texts):
        return False
    known = (words.MEASUREMENT, words.COORDINATE, words.SUBJECT, words.LABEL)
    if not words.VALUE_NAME.ends(name) and not all(
        any(vocabulary.has(word) for vocabulary in known) for text in texts for word in words_of(text)[:-1]
    ):
        return False
    return most(texts, _names_a_measurement)


def _names_a_measurement(text: str) -> bool:
    name = words_of(text)
    return not text.istitle() and (words.MEASUREMENT.ends(name) or words.COORDINATE.ends(name))


def _has_fraction(text: str) -> bool:
    return any(sign in text for sign in ".,/")


def coordinate_pairs(parent: SeenField) -> set[str]:
    """Neighbouring fields that vary as a latitude and a longitude do, under names that say nothing."""
    found = set[str]()
    for (first_name, first), (second_name, second) in pairwise(parent.fields.items()):
        are_axes = _is_axis(first_name, first.values) and _is_axis(second_name, second.values)
        if are_axes and forms.is_inhabited([*first.values, *second.values]):
            found |= {first_name, second_name}
    return found


def _is_axis(name: str, values: Collection[Value]) -> bool:
    if (
        not values
        or words.MEASUREMENT.is_in(words_of(name))
        or not all(type(value) in (int, float) for value in values)
    ):
        return False
    has_gps_digits = forms.are_degrees(values, 5) and not forms.are_degrees(values, 9)
    # Things move within a country, and few measurements have so many digits in so narrow a range.
    return has_gps_digits and max(values) - min(values) < 15
