import re
from collections.abc import Callable, Iterator
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from worker.processors.declaration import Example, Processor, StepContext
from worker.processors.effects import Effects, FieldSelection, NamePattern
from worker.processors.operation import Operation, Scope
from worker.processors.options import Flag, NamePieces, Options, Paths, Text, as_list, checked_regex
from worker.processors.spelling import whole_name_regex
from worker.records.names import fold
from worker.records.pruning import Listed, Removal, Retention
from worker.records.values import Record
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

    @model_validator(mode="after")
    def _lists_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("no field is listed; add names, prefixes, suffixes, contains or regexes")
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
            yield NamePattern(f"regex {text}", compile_java(text).matches, re.sub(r"\W", "", text), True)


class RemoverOptions(Options):
    remove: Selection = Field(Selection.model_construct(), description="the fields that go")
    keep: Selection = Field(Selection.model_construct(), description="the only fields that stay")
    nested: Flag | None = Field(
        None, description="whether patterns apply at every depth; by default they do only under `remove`"
    )

    @model_validator(mode="after")
    def _has_one_side(self) -> Self:
        self.exactly_one_of("keep", "remove")
        return self


class Prune(Operation):
    """Reads no value, so it is cheap, and a record alone decides what it does."""

    def __init__(self, options: RemoverOptions, context: StepContext) -> None:
        self.step = context.step
        case_sensitive, keeps = context.case_sensitive, "keep" in options.model_fields_set
        given = options.keep if keeps else options.remove
        names, patterns = tuple(given.names), tuple(given.patterns(case_sensitive))
        nested = bool(patterns) and (not keeps if options.nested is None else options.nested)
        self._has_regex = bool(given.regexes)
        removal = FieldSelection(names, patterns, keeps, nested)
        self.effects = Effects(removal=removal, hides=() if keeps else names)

        named = [context.rule(str(path), path) for path in names]
        self._patterns = [(context.rule(pattern.text), pattern.matches) for pattern in patterns]
        self.rules = (*named, *(rule for rule, _ in self._patterns))
        self.text = f"{'keep only' if keeps else 'remove'} {', '.join(rule.text for rule in self.rules)}"
        listed = [
            Listed(path.folded(case_sensitive), rule.found) for path, rule in zip(names, named, strict=True)
        ]
        side = Retention if keeps else Removal
        self._prune = side(listed, self._matches_pattern if patterns else None, nested, case_sensitive).apply

    def apply(self, record: Record, scope: Scope) -> Record:
        pruned: Record = scope.within_limits(self._prune, record) if self._has_regex else self._prune(record)
        return pruned

    def _matches_pattern(self, name: str) -> bool:
        matching = [rule for rule, test in self._patterns if test(name)]
        for rule in matching:
            rule.found()
        return bool(matching)


FIELD_REMOVER = Processor(
    name="field_remover",
    summary="Removes the listed fields, or all the others.",
    details="""
Give exactly one of `remove` and `keep`. A field is listed if any name or pattern matches it, and a
missing field is no error.

Patterns test a field's own name. Under `remove` they apply at every depth and through arrays, and
under `keep` at the top level only: each is the side that lets less through. `nested` changes that.
A regex matches the whole name: `employee(-|_)?.*` takes `employeeID`, not `former_employeeID`.

Keeping a nested field keeps its parents and drops their other children. Removing `legs[0]` takes that
element out of its array.
""",
    options=RemoverOptions,
    example=Example(
        step="""
field_remover:
  remove: {names: [operator_name, site.zip_code], prefixes: [debug_]}
""",
        before='{"id":7,"operator_name":"Op 12","site":{"city":"Lyon","zip_code":"69001","debug_rssi":3}}',
        after='{"id":7,"site":{"city":"Lyon"}}',
    ),
    build=lambda options, context: [Prune(options, context)],
    hides_values=True,
)
