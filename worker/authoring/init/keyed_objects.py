"""Finds, for `init`, the objects whose field names are data, such as ids or email addresses."""

import re
from collections import Counter, defaultdict

from worker.authoring.init import forms, words
from worker.authoring.init.survey import FURTHER_NAMES, SeenField
from worker.authoring.init.words import words_of

_LONG_ID = re.compile(r"\d{4}|(?:[0-9A-Fa-f]{2}[:-]){3}|(?=.*\d.*[A-Za-z].*\d)[0-9A-Za-z]{8}|@.*\.|://")
_FIELD_WORDS = (
    *words.PERSONAL.values(),
    *(words.ID, words.DEVICE_ID, words.COORDINATE, words.PLACE, words.GEO, words.MEASUREMENT, words.TIME),
    *(words.LABEL, words.LABEL_VALUE, words.PRODUCT, words.SUBJECT),
    words.Vocabulary(
        "before after old new from to start end first last head base left right in out source target"
    ),
)


def data_names(name: str, parent: SeenField) -> set[str]:
    """The names in an object that are sampled values, and so must not be written in the pipeline."""
    fields = parent.fields
    plain = {
        field_name for field_name in fields if _is_data(field_name) and not _is_channel(field_name, parent)
    } | _of_one_subject(parent)
    # A field that most such objects have, under a name that is known, is no key even if its neighbours are.
    keys = plain | {
        field_name
        for field_name in fields
        if not (_is_field_name(field_name) and 2 * fields[field_name].count > parent.objects)
    }
    if 2 * len(plain) > len(fields) or FURTHER_NAMES in fields:
        return keys
    unknown = [
        field_name for field_name in fields if field_name not in plain and not _is_field_name(field_name)
    ]
    if (
        not unknown
        or 2 * len(unknown) <= len(fields) - len(plain)
        or not _are_alike([fields[field_name] for field_name in unknown])
    ):
        return plain
    presence = sum(fields[field_name].count for field_name in unknown) / len(unknown) / parent.objects
    hold_objects = any(fields[field_name].fields for field_name in unknown)
    # As in `users` or `by_driver`.
    name_words = words_of(name)
    is_collection = (
        "by" in name_words
        or "per" in name_words
        or (
            words.SUBJECT.ends(name_words)
            and (name_words[-1].endswith("s") or (hold_objects and len(unknown) == len(fields) > 1))
        )
    )
    is_sparse = len(unknown) >= 3 and presence < (0.7 if hold_objects else 0.45)
    # As in {"Ana": …, "Bo Li": …}, where the stream's own names start with small letters.
    are_proper = name[:1].islower() and all(
        (field_name[:1].isupper() and not field_name.isupper()) or not field_name.isascii()
        for field_name in unknown
    )
    are_proper = (
        are_proper and any(field_name[:1].isupper() for field_name in unknown) and len(unknown) == len(fields)
    )
    return keys if is_collection or is_sparse or are_proper else plain


def _is_channel(name: str, parent: SeenField) -> bool:
    """Whether it is one of a few numbered readings that every record has, such as `sensor_2`."""
    field = parent.fields[name]
    is_numbered = re.fullmatch(r"(?:[^\W\d]+_)?\d\d?", name) is not None
    return is_numbered and not field.fields and field.count == parent.objects


def _of_one_subject(parent: SeenField) -> set[str]:
    """Rare names that differ only after a word for someone, such as `owner-jdoe` and `owner-mlee`."""
    groups = defaultdict(set)
    for name, field in parent.fields.items():
        first, *rest = words_of(name) or ("",)
        if (
            words.SUBJECT.has(first)
            and 2 * field.count < parent.objects
            and not _is_field_name(" ".join(rest))
        ):
            groups[first].add(name)
    return {name for group in groups.values() if len(group) >= 4 for name in group}


def _is_data(name: str) -> bool:
    if name == FURTHER_NAMES or name.isdecimal() or len(name) > 100 or forms.personal_form([name]):
        return True
    name_words = words_of(name)
    is_numbered = bool(re.search(r"\d$", name)) and len(name_words) == 1 and words.SUBJECT.ends(name_words)
    return bool(_LONG_ID.search(name) and not words.MEASUREMENT.is_in(name_words)) or (
        is_numbered and not name.isalnum()
    )


def _is_field_name(name: str) -> bool:
    name_words = words_of(name)
    return not (re.search(r"\d", name) and words.SUBJECT.is_in(name_words) and len(name_words) == 1) and any(
        vocabulary.is_in(name_words) for vocabulary in _FIELD_WORDS
    )


def _are_alike(fields: list[SeenField]) -> bool:
    """Whether they hold one kind of thing, as the entries of a map do."""
    if all(field.fields for field in fields):
        [(_, sharing)] = Counter(name for field in fields for name in field.fields).most_common(1)
        return sharing >= 0.8 * len(fields)
    kinds = {(type(value) is str, bool(field.arrays)) for field in fields for value in field.values}
    return len(kinds) <= 1 and not any(field.fields for field in fields)
