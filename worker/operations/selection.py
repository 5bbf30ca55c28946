"""The criteria by which a step lists fields: their paths, and patterns for their own names."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from worker.operations.declaration import StepContext
from worker.operations.effects import FieldSelection, NamePattern
from worker.operations.matched_fields import MatchedFields
from worker.operations.options import NamePieces, Options, Paths, Text, as_list, checked_regex
from worker.operations.path_syntax import whole_name_regex
from worker.records.editing import Edit
from worker.records.names import fold
from worker.records.paths import FieldPath
from worker.sql.java.regex import compile_java

Regexes = Annotated[
    list[Annotated[Text, AfterValidator(checked_regex), AfterValidator(whole_name_regex)]],
    Field(min_length=1),
    BeforeValidator(as_list, Text | list[Text]),
]


class Selection(Options):
    names: Paths = Field([], description="field paths")
    prefixes: NamePieces = Field([], description="how a field's own name starts")
    suffixes: NamePieces = Field([], description="how it ends")
    contains: NamePieces = Field([], description="text anywhere in it")
    regexes: Regexes = Field([], description="Java regular expressions for all of it, case-sensitive")
    # The planner adds the fields that a record's schema tags to `names`.
    tags: NamePieces = Field([], description="[tags](../policy.md#tags) that the input's schema gives it")

    @model_validator(mode="after")
    def _lists_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("no field is listed; add names, prefixes, suffixes, contains, regexes or tags")
        return self

    def patterns(self, case_sensitive: bool) -> Iterator[NamePattern]:
        def plain(kind: str, compare: Callable[[str, str], bool], text: str) -> NamePattern:
            wanted = fold(text, case_sensitive)
            return NamePattern(
                f"{kind} {text}", lambda name: compare(fold(name, case_sensitive), wanted), text
            )

        yield from (plain("prefix", str.startswith, text) for text in self.prefixes)
        yield from (plain("suffix", str.endswith, text) for text in self.suffixes)
        yield from (plain("contains", str.__contains__, text) for text in self.contains)
        for text in self.regexes:
            any_case = None if case_sensitive else compile_java(f"(?i){text}").matches
            example = re.sub(r"\W", "", text)
            yield NamePattern(f"regex {text}", compile_java(text).matches, example, True, any_case)


def without_overlaps(paths: Sequence[FieldPath]) -> Sequence[FieldPath]:
    """Raises ValueError if two of the paths may name one field, which would be changed twice."""
    for one, other in combinations(paths, 2):
        positions = zip(one.parts, other.parts, strict=False)
        if one.overlaps(other) and not any(type(a) is type(b) is int and a != b for a, b in positions):
            raise ValueError(f"{one} and {other} overlap; list only one of them")
    return paths


def selected(stated: Selection | list[FieldPath]) -> Selection:
    """A list of paths is short for `names`."""
    return stated if isinstance(stated, Selection) else Selection.model_construct(names=stated)


def _checked(stated: Selection | list[FieldPath]) -> Selection | list[FieldPath]:
    without_overlaps(selected(stated).names)
    return stated


_PathsOrSelection = Annotated[
    Annotated[Paths, Tag("word")] | Annotated[Selection, Tag("mapping")],
    Discriminator(lambda stated: "mapping" if isinstance(stated, dict | Options) else "word"),
]
# The fields that a step gives new values. `selected` reads it.
FieldsToChange = Annotated[_PathsOrSelection, AfterValidator(_checked)]


class Rewriting:
    """What an operation needs to change the fields that a selection's patterns match."""

    def __init__(self, selection: Selection, context: StepContext) -> None:
        patterns = tuple(selection.patterns(context.case_sensitive))
        self.selection = FieldSelection((), patterns, nested=True) if patterns else None
        self.rules = tuple(context.rule(pattern.text) for pattern in patterns)
        self._patterns = list(zip(patterns, self.rules, strict=True))
        self._named, self._case_sensitive = selection.names, context.case_sensitive

    def by(self, change: Edit) -> MatchedFields:
        return MatchedFields(self._patterns, self._named, change, self._case_sensitive)
