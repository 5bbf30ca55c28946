"""Decides for `init` whether to keep, hide or leave out one field, by its name and its values' form.

A field is kept only if something speaks for it. The first rule that applies decides.
"""

import re
from itertools import pairwise
from typing import NamedTuple

from worker.authoring import words
from worker.authoring.init import forms
from worker.authoring.init.survey import SeenField
from worker.authoring.personal import ADDRESS, BALANCE, TRAIT, personal_form, personal_kind, subject_of
from worker.authoring.sensitive import sensitive_kind
from worker.authoring.words import is_common
from worker.records.words import Words, words_of

# About 11 km.
DEGREES = 0.1
_MOST_LABELS = 300
# A whole number from here on may be an id, unless its name says what it measures.
_LARGE = 100_000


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
    def __init__(self, names: tuple[str, ...], field: SeenField, parent: SeenField) -> None:
        self._names, self._field, self._parent = names, field, parent
        self._name = subject_of(names)
        self._around = subject_of(names[:-1])
        self._values = [value for value in field.values if type(value) is not bool and value != ""]
        self._texts = [str(value) for value in self._values]
        # Numbers come as text too, and a missing one as a word.
        known = [text for text in self._texts if not is_common(text)]
        is_numeric = all(type(value) is not str for value in self._values) or all(map(forms.is_number, known))
        self._numbers = [float(text) for text in known] if is_numeric else []
        self._is_whole = all(number.is_integer() for number in self._numbers)

    def decision(self) -> Decision:
        if not self._values and not any(type(value) is bool for value in self._field.values):
            return Decision(False, "it was always empty, so nothing is known of it")
        if found := self._by_name() or self._position() or self._by_surroundings():
            return found
        if not self._values:
            return KEEP
        return self._number() if self._numbers else self._text()

    def _by_name(self) -> Decision | None:
        kind = personal_kind(self._name, doubtful=True)
        if re.search(r"(?i)last[_ -]?4", self._names[-1]):
            kind = "a part of a card's or a document's number"
        # These words are harmless, except beside the word before them or the object around them.
        *before, last = (*self._around, *self._name) or ("",)
        if last in ("weight", "height") and words.PERSON.ends(tuple(before)):
            kind = TRAIT
        if last in ("state", "region") and before[-1:] in (["billing"], ["shipping"], ["home"]):
            kind = ADDRESS
        if before[-1:] in (["account"], ["wallet"]) and not self._is_whole:
            kind = BALANCE
        # A flag such as `email_verified` holds no address.
        if kind in (TRAIT, BALANCE) or (kind and self._values and not words.DEVICE_ID.is_in(self._name)):
            return personal(f"its name says that it is {kind}")
        return None

    def _by_surroundings(self) -> Decision | None:
        for parent in self._names[:-1]:
            kind = personal_kind(words_of(parent), doubtful=True)
            # A card's brand says little of anyone, unlike an address's state.
            is_label = words.LABEL.ends(self._name) or words.CODE.ends(self._name) or not self._values
            is_harmless = "country" in self._name if kind in (ADDRESS, TRAIT, BALANCE) else is_label
            if kind and not is_harmless:
                return personal(f"the name of the object around it says that it is {kind}")
        beside = self._parent.fields
        if self._name[-1:] in (("state",), ("region",)) and any(
            words_of(name)[-1:] in (("city",), ("street",), ("zip",)) for name in beside
        ):
            return personal(f"the fields beside it say that it is {ADDRESS}")
        if words.VALUE.ends(words_of(self._names[-1])) and any(
            _names_something_personal(text)
            for field in beside.values()
            for text in (field.values if len(field.values) <= _MOST_LABELS else ())
            if type(text) is str and forms.is_label(text)
        ):
            return personal("a field beside it says that it is sometimes a position or personal")
        return None

    def _position(self) -> Decision | None:
        if self._values and all(forms.is_position(str(value)) for value in self._field.values):
            rounded = f"transform(split({{}}, ','), part -> string(bucket(double(trim(part)), {DEGREES})))"
            return self._treated("it looks like a position", f"array_join({rounded}, ',')")
        # `lat_accel` and `gps_accuracy` are measurements.
        if not self._values or words.MEASUREMENT.ends(self._name):
            return None
        is_place = words.PLACE.is_in(self._name) or words.PLACE.ends(self._around)
        # A valve has a position too, but only as one number.
        is_place |= "position" in self._around or ("position" in self._name and bool(self._field.arrays))
        is_place = is_place and not (self._is_whole or words.TIME.ends(self._name))
        if not (is_place or words.COORDINATE.is_in(self._name) or words.COORDINATE.ends(self._around)):
            return None
        why = "its name says that it is a position"
        if len(self._numbers) < len(self._field.values) or max(map(abs, self._numbers)) > 360:
            return personal(f"{why}, but not all of it is in degrees")
        is_text = any(type(value) is str for value in self._values)
        return self._treated(why, f"bucket({'double({})' if is_text else '{}'}, {DEGREES})")

    def _number(self) -> Decision:
        name, largest = self._name, max(map(abs, self._numbers))
        if self._is_whole and self._is_named_as_id():
            return self._hashed("its name says that it is an id")
        # A long reading may pass a card's checksum by chance, but not every time.
        if not words.TIME.ends(name) and all(personal_form([text]) for text in self._texts):
            return personal(f"it looks like {personal_form(self._texts)}")
        if words.MEASUREMENT.is_in(name) or words.TIME.ends(name):
            return KEEP
        is_reading = (
            words.MEASUREMENT.is_in(self._around)
            or words.VAGUE_MEASUREMENT.is_in(name)
            or words.VALUE.ends(words_of(self._names[-1]))
        )
        if not self._is_whole:
            is_precise = any(round(number, 3) != number for number in self._numbers)
            if not is_reading and largest <= 180 and (is_precise or self._field.lengths == {2}):
                return Decision(False, "it is a fraction that could be a latitude or a longitude")
            return KEEP
        # As in `forks` or `open_issues`. An array of them would be a list of ids.
        is_count = bool(name) and re.search(r"..[^siu]s$", name[-1]) and not self._field.arrays
        is_channel = words.DEVICE.ends(name)  # As in `sensor_2`.
        if largest < _LARGE and (is_reading or is_count or is_channel or self._is_named_as_label()):
            return KEEP
        return Decision(False, "it is a whole number that could be anything, such as a short id")

    def _text(self) -> Decision:
        name, texts = self._name, self._texts
        if all(map(forms.is_time, texts)):
            if all(map(forms.is_day, texts)) and not (words.TIME.is_in(name) or words.PRODUCT.ends(name)):
                return Decision(False, "it is a date that could be a birthday")
            return KEEP
        if self._are_labels():
            # As in {"type": "blood_glucose"}.
            telling = [text for text in texts if not is_common(text) and "://" not in text]
            kind = next(filter(None, map(sensitive_kind, telling)), None)
            return Decision(False, f"some of its values are about {kind}") if kind else KEEP
        if self._is_named_as_id() and (words.DEVICE_ID.is_in(name) or not any(" " in text for text in texts)):
            return self._hashed("its name says that it is an id")
        if form := personal_form(texts):
            hint = "; ip_prefix(_value) would keep its network" if "IP" in form else ""
            return personal(f"some of it looks like {form}{hint}")
        if words.MEASUREMENT.is_in(name) and all(map(forms.is_quantity, texts)):
            return KEEP
        if all(map(forms.is_id, texts)):
            return self._hashed("it looks like an id")
        if all(map(forms.is_json, texts)):
            return Decision(False, "it is text that holds JSON; open it with parse_json to keep some of it")
        if words.PERSON.is_in(name):
            return personal("its name says that it may tell who this is")
        return Decision(False, "it is text that could hold anything, such as a name")

    def _are_labels(self) -> bool:
        name, texts = self._label_name(), self._texts
        if name[-1:] in (("error",), ("fault",)) and any(" " in text for text in texts):
            return False  # It is a message, and may quote anything.
        if words.PRODUCT.ends(name):
            # A version such as 2.1.0.7 looks like an IP address.
            others = [text for text in texts if not re.fullmatch(r"\d\d?(\.\d+)+", text)]
            return all(map(forms.is_product, texts)) and not personal_form(others)
        if len(texts) > _MOST_LABELS or personal_form(texts):
            return False
        if words.LABEL.ends(name):
            may_name_someone = not words.PROPER.ends(name) and any(map(_may_name_someone, texts))
            return all(map(forms.is_label, texts)) and not may_name_someone
        if words.SYSTEM.ends(name):
            return all(map(forms.is_system, texts))
        if words.CODE.ends(name):
            return all(map(forms.is_code, texts))
        is_someone = words.PERSON.is_in(name) or words.ID.ends(name)
        return not is_someone and all(is_common(text) or _names_a_reading(text) for text in texts)

    def _label_name(self) -> Words:
        """The name without a last word that adds nothing, as in `event_name`."""
        return self._name[:-1] if self._name[-1:] in (("name",), ("source",)) else self._name

    def _is_named_as_label(self) -> bool:
        name = self._name
        return (words.LABEL.ends(name) and name[-1] not in ("unit", "zone")) or words.PRODUCT.ends(name)

    def _is_named_as_id(self) -> bool:
        name = self._name
        if words.ID.ends(name) or words.DEVICE_ID.ends(name):
            return True
        if words.MEASUREMENT.is_in(name) or words.TIME.ends(name):
            return False
        if words.ID.is_in(name) or words.DEVICE_ID.is_in(name) or words.ID.ends(self._around):
            return True
        # `user` and `user_no` are ids. `users` is a count, and `sensor_2` a reading.
        owner = name[:-1] if words.NUMBER.ends(name) else name
        is_plural = bool(owner) and owner[-1].endswith("s") and not self._field.arrays
        is_reading = words.DEVICE.ends(owner) and (
            self._names[-1][-1:].isdigit() or words.VALUE.ends(words_of(self._names[-1]))
        )
        return (words.PERSON.ends(owner) or words.DEVICE.ends(owner)) and not (is_plural or is_reading)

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


def _may_name_someone(text: str) -> bool:
    """Whether a text has capitals as a name does: `Ana Silva`, `Dr. Patel` or `for Maria`."""
    pieces = [piece.strip(".,:;()") for piece in text.split()]
    known = (words.LABEL_WORD, words.COMMON, words.LABEL, words.MEASUREMENT, words.DEVICE)
    is_name = [piece.istitle() and not any(listed.has(piece.lower()) for listed in known) for piece in pieces]
    return any(map(all, pairwise(is_name))) or (text[:1].islower() and any(is_name))


def _names_a_reading(text: str) -> bool:
    """Whether a text is made of words for what is measured, as `battery_level` is and `Max` is not."""
    known = (words.MEASUREMENT, words.COORDINATE, words.PLACE, words.DEVICE, words.COMMON)
    is_plain = re.fullmatch(r"[a-z][A-Za-z_. -]*", text) is not None
    name = words_of(text)
    is_reading = words.MEASUREMENT.ends(name) or words.COORDINATE.ends(name)
    return is_plain and is_reading and all(any(listed.has(word) for listed in known) for word in name)


def _names_something_personal(text: str) -> bool:
    name = words_of(text)
    is_id = words.ID.ends(name) or words.DEVICE_ID.ends(name)
    is_position = words.COORDINATE.ends(name) or words.PLACE.ends(name)
    return bool(is_id or is_position or personal_kind(name, doubtful=True) or sensitive_kind(text))
