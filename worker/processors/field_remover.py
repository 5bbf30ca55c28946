import re
from collections.abc import Callable, Iterator
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from worker.processors.declaration import Context, Example, Processor
from worker.processors.operation import Operation, Scope
from worker.processors.options import Flag, Options, Paths, Text, Texts, as_list
from worker.records.names import fold
from worker.records.paths import FieldPath
from worker.records.pruning import Listed, Removal, Retention
from worker.records.values import Record
from worker.sql.errors import ExpressionError
from worker.sql.java.regex import compile_java


def _checked_regex(pattern: str) -> str:
    try:
        compile_java(pattern)
    except ExpressionError as error:
        raise ValueError(f"{error.message}; write a Java regular expression for the whole name") from None
    return pattern


Regexes = Annotated[
    list[Annotated[Text, AfterValidator(_checked_regex)]],
    Field(min_length=1),
    BeforeValidator(as_list, Text | list[Text]),
]


class Selection(Options):
    names: Paths = Field([], description="field paths")
    prefixes: Texts = Field([], description="how a field's own name starts")
    suffixes: Texts = Field([], description="how it ends")
    contains: Texts = Field([], description="text anywhere in it")
    regexes: Regexes = Field([], description="Java regular expressions for all of it, case-sensitive")

    @model_validator(mode="after")
    def _lists_something(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("no field is listed; add names, prefixes, suffixes, contains or regexes")
        return self

    def patterns(self, case_sensitive: bool) -> Iterator[tuple[str, Callable[[str], bool]]]:
        def test(compare: Callable[[str, str], bool], text: str) -> Callable[[str], bool]:
            return lambda name: compare(fold(name, case_sensitive), fold(text, case_sensitive))

        yield from ((f"prefix {text}", test(str.startswith, text)) for text in self.prefixes)
        yield from ((f"suffix {text}", test(str.endswith, text)) for text in self.suffixes)
        yield from ((f"contains {text}", test(str.__contains__, text)) for text in self.contains)
        yield from ((f"regex {text}", compile_java(text).matches) for text in self.regexes)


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

    def __init__(self, options: RemoverOptions, context: Context) -> None:
        self.step = context.step
        self.keeps = "keep" in options.model_fields_set
        selection = options.keep if self.keeps else options.remove
        self.names = selection.names
        self._case_sensitive = context.case_sensitive
        self._patterns = [
            (context.rule(text), test) for text, test in selection.patterns(self._case_sensitive)
        ]
        self.pattern_texts = [rule.text for rule, _ in self._patterns]
        # For each pattern that keeps fields, a name that it probably matches.
        plain = [*selection.prefixes, *selection.suffixes, *selection.contains]
        self.kept_examples = (
            plain + [re.sub(r"\W", "", each) for each in selection.regexes] if self.keeps else []
        )
        self.has_regexes = bool(selection.regexes)
        self.nested = bool(self._patterns) and (not self.keeps if options.nested is None else options.nested)

        named = [context.rule(str(path), path) for path in self.names]
        self.rules = (*named, *(rule for rule, _ in self._patterns))
        self.text = f"{'keep only' if self.keeps else 'remove'} {', '.join(rule.text for rule in self.rules)}"
        listed = [
            Listed(path.folded(self._case_sensitive), rule.found)
            for path, rule in zip(self.names, named, strict=True)
        ]
        pattern = self._matches_pattern if self._patterns else None
        side = Retention if self.keeps else Removal
        self._prune = side(listed, pattern, self.nested, self._case_sensitive).apply

    def apply(self, record: Record, scope: Scope) -> Record:
        pruned: Record = self._prune(record)
        return pruned

    def lists(self, name: str) -> bool:
        """Whether a pattern matches the name."""
        return any(test(name) for _, test in self._patterns)

    def _matches_pattern(self, name: str) -> bool:
        matching = [rule for rule, test in self._patterns if test(name)]
        for rule in matching:
            rule.found()
        return bool(matching)

    def affects(self, path: FieldPath) -> bool:
        return self.keeps or bool(self._patterns) or any(name.overlaps(path) for name in self.names)

    def discards(self, path: FieldPath) -> bool:
        # A regex sees the record's spelling of a name, which may not be the path's.
        plain = [test for rule, test in self._patterns if not rule.text.startswith("regex ")]
        if self.keeps:
            if self.nested or len(plain) < len(self._patterns):
                return False
            return not any(test(path.names[0]) for test in plain) and not any(map(path.overlaps, self.names))
        if any(test(name) for test in plain for name in (path.names if self.nested else path.names[:1])):
            return True
        parts = path.folded(self._case_sensitive)
        return any(
            name.parts == name.names and parts[: len(name.parts)] == name.folded(self._case_sensitive)
            for name in self.names
        )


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
