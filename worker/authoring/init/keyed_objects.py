"""Finds, for `init`, the field names that are data, such as ids or email addresses."""

import re

from worker.authoring import words
from worker.authoring.init import forms
from worker.authoring.init.survey import FURTHER_NAMES, SeenField
from worker.authoring.personal import personal_form, personal_kind
from worker.records.words import words_of

_FIELD_WORDS = (
    *(words.ID, words.DEVICE_ID, words.PERSON, words.DEVICE, words.COORDINATE, words.PLACE, words.TIME),
    *(words.MEASUREMENT, words.VAGUE_MEASUREMENT, words.VALUE, words.LABEL, words.PRODUCT, words.CODE),
    *(words.COMMON, words.NUMBER, words.WRAPPER),
    words.Vocabulary("name before after old new from to start end first last left right source target"),
)


def data_names(name: str, parent: SeenField) -> set[str]:
    """The names in an object that are sampled values, and so must not be written in the pipeline."""
    fields = parent.fields
    by_form = {inner for inner in fields if _has_form_of_data(inner, parent)}
    unknown = {inner for inner in fields if not _is_known(inner)} | by_form
    rare = {inner for inner in unknown if 2 * fields[inner].count < parent.objects}
    around = words_of(name)
    # As in `users` or `by_driver`.
    is_collection = not {"by", "per"}.isdisjoint(around[:-1]) or (
        (words.PERSON.ends(around) or words.DEVICE.ends(around)) and around[-1].endswith("s")
    )
    # As in {"Ana": …, "Bo Li": …}, where the stream's own names start with small letters.
    are_proper = name[:1].islower() and all(inner.istitle() for inner in fields)
    is_map = (is_collection and not parent.arrays) or are_proper
    if FURTHER_NAMES in fields or 2 * len(by_form) > len(fields) or (is_map and unknown == fields.keys()):
        return unknown
    return by_form | rare if len(rare) >= 3 and 2 * len(rare) > len(fields) else by_form


def _has_form_of_data(name: str, parent: SeenField) -> bool:
    field, name_words = parent.fields[name], words_of(name)
    # Every record has the same few numbered readings, such as `sensor_2`.
    if re.fullmatch(r"(?:[^\W\d]+_)?\d\d?", name) and not field.fields and field.count == parent.objects:
        return False
    if name == FURTHER_NAMES or name.isdecimal() or len(name) > 100 or personal_form([name]):
        return True
    if re.fullmatch(r"[^\W\d]+[\W_]\d+", name) and (
        words.PERSON.ends(name_words) or words.DEVICE.ends(name_words)
    ):
        return True
    return bool(forms.has_id(name)) and not words.MEASUREMENT.is_in(name_words)


def _is_known(name: str) -> bool:
    last = words_of(name)[-1:]
    return any(known.ends(last) for known in _FIELD_WORDS) or bool(personal_kind(last, doubtful=True))
