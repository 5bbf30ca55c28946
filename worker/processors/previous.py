"""The `previous` step: adds fields of the last record of the same kind, to compare with."""

from itertools import combinations
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from worker.operations.declaration import Example, Processor, StepContext
from worker.operations.effects import Effects, Verdict
from worker.operations.formula import Condition, Formula
from worker.operations.options import OnePath, Text, as_list, duration_text
from worker.operations.scope import Calculation, Scope
from worker.operations.stateful import By, Remembering, Span, TimeOptions
from worker.processors.previous_compiled import EarlierFields
from worker.records.editing import Assumes, Creates, Put, edit_at
from worker.records.getters import getter
from worker.records.types import BOOLEAN
from worker.records.values import Record

# Without state it finds nothing. For the planner it may find something, or not.
_EARLIER_RECORD = Calculation("an earlier record", BOOLEAN, lambda: None)


class PreviousOptions(TimeOptions):
    by: By = Field(
        description="an expression, or a list of them; records that agree in all follow each other"
    )
    fields: Annotated[list[OnePath], Field(min_length=1), BeforeValidator(as_list, Text | list[Text])] = (
        Field(description="the fields to remember")
    )
    into: OnePath = Field(description="the field that gets them, as an object, or null")
    within: Span = Field(description="for how long a record is remembered")
    only_if: Condition | None = Field(None, description="drops a record for which it is false; null passes")
    remember: Literal["passed", "every"] | None = Field(
        None,
        description="with `only_if`: compare with the last record that `passed`, or with `every` last one",
    )

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.only_if and not self.remember:
            raise ValueError(
                "'only_if' needs 'remember'; add remember: passed to compare with the last record that "
                "passed, as a deadband does, or remember: every to compare with the last one seen"
            )
        for path in self.fields:
            if path.has_positions:
                raise ValueError(f"{path} names one element of an array; list the array itself")
        for one, other in combinations(self.fields, 2):
            if one.overlaps(other):
                raise ValueError(f"{one} and {other} overlap; list one of them")
        return self


class Previous(Remembering):
    """Puts fields of the last record with the same `by` into the record."""

    shows_earlier_records = True

    def __init__(self, options: PreviousOptions, context: StepContext) -> None:
        super().__init__(options, options.by, options.within, context)
        fields, into, case_sensitive = options.fields, options.into, context.case_sensitive
        self._only_if = Formula(options.only_if, context.dialect, condition=True) if options.only_if else None
        self.text = (
            f"set {into} = {', '.join(map(str, fields))} of the previous record by {', '.join(options.by)} "
            f"within {duration_text(options.within)}"
        ) + (f", and drop unless {options.only_if}" if options.only_if else "")
        grouped = [path for formula in self.grouping_formulas for path in formula.reads]
        compared = [path for path in self._only_if.reads if path not in grouped] if self._only_if else []
        self.effects = Effects(
            uses=tuple(fields),
            formulas=(*self.grouping_formulas, *filter(None, [self._only_if])),
            writes=(into,),
            reads_back=tuple(path for path in compared if into.covers(path, case_sensitive)),
            creates=Creates.MISSING,
            stops=Verdict.ABSORBED,
        )
        self.recall = self._fields = EarlierFields(
            [path.names for path in fields],
            [getter(path.parts, case_sensitive, strict=False) for path in fields],
            edit_at(into.parts, case_sensitive, Put(), Creates.MISSING, Assumes.NOTHING),
            self._only_if.evaluation if self._only_if else None,
            options.within,
            options.remember == "every",
        )

    def apply(self, record: Record, scope: Scope) -> Record:
        for formula in self.grouping_formulas:
            formula.of(record, scope)
        has_earlier = scope.exists(scope.compute(_EARLIER_RECORD))
        earlier = self._fields.as_object(self._fields.values_of(record)) if has_earlier else None
        result = self._fields.with_earlier(record, earlier)
        if self._only_if:
            self._only_if.of(result, scope)
        return result


PREVIOUS = Processor(
    name="previous",
    summary="Adds fields of the last record with the same `by`, and can drop one that changes too little.",
    details="""
`into` is null for the first record, after a gap of `within` or more, and if any value of `by` is null. It is
null too if the earlier record's subject has been erased since. Deletes and tombstones always pass, and clear
what their key's records have left.
""",
    options=PreviousOptions,
    example=Example(
        step="previous: {by: sensor, fields: [celsius], into: before, within: 1d}",
        before='{"sensor":"a","celsius":20}\n{"sensor":"a","celsius":21}',
        after='{"sensor":"a","celsius":20,"before":null}\n{"sensor":"a","celsius":21,"before":{"celsius":20}}',
    ),
    build=lambda options, context: [Previous(options, context)],
    own_expression_keys=("by", "time", "only_if"),
)
