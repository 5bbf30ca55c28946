"""The `aggregate` step: gives one record for each group and window of time."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PlainValidator, ValidationInfo, model_validator

from worker.operations.aggregating import WINDOW_END, WINDOW_START, Aggregating, Threshold, withholding_for
from worker.operations.declaration import Example, Processor, StepContext
from worker.operations.effects import Effects, FieldSelection, Verdict
from worker.operations.formula import SQL_SCHEMA, Formula, Sql
from worker.operations.options import Count, Options, Text, as_text, duration_text
from worker.operations.stateful import Span, TimeOptions
from worker.records.editing import Creates
from worker.records.paths import FieldPath
from worker.sql.aggregates.aggregation import Aggregation
from worker.sql.calendar.zones import zone_named
from worker.sql.dialect import Dialect
from worker.sql.errors import ExpressionError
from worker.state.windows import Windows

MOST_WINDOWS = 1_000  # That one record lies in.
LONGEST_WINDOW = 366 * 86_400_000


def _aggregation(given: Any, info: ValidationInfo) -> str:
    text = as_text(given)
    dialect = Dialect(variables=info.context.document.environment if info.context else None)
    try:
        for call in Aggregation(text, dialect).calls:
            for argument in call.arguments:
                Formula(argument, dialect)
    except ExpressionError as error:
        raise ValueError(f"{error.message}\n{error.pointer(text)}".rstrip()) from None
    return text


def _named(given: Any) -> Any:
    if not isinstance(given, dict):
        raise ValueError("each value needs a name in the result; write a mapping, as in {sensor: _kafka.key}")
    return given


class AtLeast(Options):
    count: Count = Field(ge=2, le=10_000, description="the fewest subjects that a result may be about")
    distinct: Sql = Field(description="an expression that tells subjects apart; null is nobody")


class AggregateOptions(TimeOptions):
    by: Annotated[dict[Text, Sql], BeforeValidator(_named)] = Field(
        {}, description="an expression for each field that makes a group; without any, there is one group"
    )
    every: Span = Field(description="windows start at multiples of this, in the pipeline's time zone")
    length: Span | None = Field(None, description="how long a window lasts; `every` by default")
    late: Literal["drop", "fail"] = Field(
        description="what becomes of a record whose windows have closed: `drop` counts it, and `fail` gives "
        "it a dead letter"
    )
    fields: dict[Text, Annotated[str, PlainValidator(_aggregation), SQL_SCHEMA]] = Field(
        min_length=1, description="an expression with aggregate functions for each field of the result"
    )
    emit: Literal["close", "updates"] = Field(
        "close", description="one result when the window closes, or the running result for each record"
    )
    at_least: AtLeast | None = Field(
        None,
        description="withholds a group with fewer subjects, and nulls a field to which fewer gave a value",
    )

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        length = self.length or self.every
        if length < self.every:
            raise ValueError("'length' is less than 'every', so some records would be in no window; raise it")
        if length > MOST_WINDOWS * self.every:
            raise ValueError(f"each record would be in more than {MOST_WINDOWS:,} windows; raise 'every'")
        if length > LONGEST_WINDOW:
            raise ValueError(f"a window lasts at most {duration_text(LONGEST_WINDOW)}; shorten it")
        if self.at_least and self.emit == "updates":
            raise ValueError(
                "'at_least' cannot go with emit: updates, since two results in a row would show what one "
                "record added; remove one of them"
            )
        names = [name.lower() for name in (*self.by, WINDOW_START, WINDOW_END, *self.fields)]
        for name in (name for name in names if names.count(name) > 1):
            raise ValueError(f"the result would have two fields named {name!r}; rename one")
        return self


class Aggregate(Aggregating):
    def __init__(self, options: AggregateOptions, context: StepContext) -> None:
        length, dialect, at_least = options.length or options.every, context.dialect, options.at_least
        super().__init__(options, list(options.by.values()), length, context)
        self.definition += f" in {dialect.timezone}"
        self.names = list(options.by)
        self.fields = {name: Aggregation(text, dialect) for name, text in options.fields.items()}
        self.calls = {
            call.text: (call, [Formula(argument, dialect) for argument in call.arguments])
            for field in self.fields.values()
            for call in field.calls
        }
        self.windows = Windows(options.every, length, zone_named(dialect.timezone))
        self.threshold = Threshold(at_least.count, Formula(at_least.distinct, dialect)) if at_least else None
        self.withholdings = {
            name: withholding_for(field, at_least.count) for name, field in self.fields.items() if at_least
        }
        self.emits_updates = options.emit == "updates"
        self.fails_late_records = options.late == "fail"
        self.text = _text(options)
        arguments = [argument for _, formulas in self.calls.values() for argument in formulas]
        result = tuple(FieldPath((name,)) for name in (*self.names, WINDOW_START, WINDOW_END, *self.fields))
        self.effects = Effects(
            formulas=(
                *self.grouping_formulas,
                *arguments,
                *([self.threshold.subject] if self.threshold else ()),
            ),
            writes=result,
            creates=Creates.MISSING,
            removal=FieldSelection(result, keeps=True),
            stops=Verdict.ABSORBED,
            keyed=any(field.needs_secret for field in self.fields.values()),
        )


def _text(options: AggregateOptions) -> str:
    parts = ["aggregate"]
    parts += [f"by {', '.join(options.by)}"] if options.by else []
    parts += [f"over {duration_text(options.length)}"] if options.length else []
    parts += [f"every {duration_text(options.every)}"]
    parts += ["with a result for each record"] if options.emit == "updates" else []
    if at_least := options.at_least:
        parts += [f"for groups of at least {at_least.count} {at_least.distinct}"]
    return " ".join(parts)


AGGREGATE = Processor(
    name="aggregate",
    summary="Takes the records, and gives one for each group and window of time.",
    details="""
A result has the fields of `by`, `window_start`, `window_end` and then `fields`. Later steps and outputs see
that record. It has no key unless the output computes one, no headers, and the window's start as its
timestamp. No tombstone passes this step. [The aggregate functions](functions.md#aggregates) are Spark's.
""",
    options=AggregateOptions,
    example=Example(
        step="aggregate: {by: {site: site}, every: 1h, time: at, late: drop, fields: {mean: avg(db)}}",
        before='{"site":"a","at":"2020-01-01T10:05:00Z","db":40}\n{"site":"a","at":"2020-01-01T10:35:00Z","db":45}',
        after='{"site":"a","window_start":"2020-01-01T10:00:00.000Z","window_end":"2020-01-01T11:00:00.000Z",'
        '"mean":42.5}',
    ),
    build=lambda options, context: [Aggregate(options, context)],
    gives_results=True,
    own_expression_keys=("by", "time", "fields", "at_least"),
)
