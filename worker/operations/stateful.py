"""What the steps with state share: their options, and what they tell the engine, which holds the state."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, WithJsonSchema

from worker.operations.declaration import StepContext
from worker.operations.formula import Formula, Sql
from worker.operations.operation import Operation
from worker.operations.options import Duration, Options, Text, as_list, as_milliseconds
from worker.operations.recall import Recall

# These change when a step acts, and not what its stored entries mean.
_FREE_TO_CHANGE = {"idle", "late"}


def _positive(milliseconds: int) -> int:
    if not milliseconds:
        raise ValueError("this is no time at all; write 1ms or more")
    return milliseconds


def _idle(given: Any) -> int | None:
    return None if given == "never" else _positive(as_milliseconds(given))


Span = Annotated[Duration, AfterValidator(_positive)]
By = Annotated[list[Sql], Field(min_length=1), BeforeValidator(as_list, Text | list[Text])]


class TimeOptions(Options):
    time: Sql | None = Field(
        None,
        description="a record's time: a timestamp, its text, a date or milliseconds; its Kafka timestamp "
        "by default",
    )
    grace: Duration = Field(10_000, description="how far out of order a partition's records may be; 10s")
    idle: Annotated[int | None, PlainValidator(_idle), WithJsonSchema({"type": "string"})] = Field(
        60_000, description="after how long without records a partition holds no time back; 1m, or `never`"
    )


def is_message_key(formula: Formula) -> bool:
    """Whether an expression is `_kafka.key` itself."""
    return formula.expression.text.replace("`", "").strip().lower() == "_kafka.key"


class StatefulOperation(Operation):
    """An operation whose result depends on earlier records.

    The engine runs it with its state. `apply` shows the shape of its result, and runs without state.
    """

    # Tells it from an equal step for other records: its output, if it has one of its own, and the hash scope.
    place = ""
    can_be_conditional = False

    def __init__(self, options: TimeOptions, by: Sequence[str], span: int, context: StepContext) -> None:
        self.step = context.step
        self.by = [Formula(text, context.dialect) for text in by]
        self.time = Formula(options.time, context.dialect) if options.time else None
        self.span, self.grace, self.idle = span, options.grace, options.idle
        self.timezone = context.dialect.timezone
        stated = {
            name: dict(value) if isinstance(value, Options) else value
            for name, value in options
            if name not in _FREE_TO_CHANGE and value != type(options).model_fields[name].default
        }
        # All that gives the stored entries their meaning. It is stored as a digest, so it must never change.
        self.definition = json.dumps(dict(sorted(stated.items())), default=str)

    @property
    def grouping_formulas(self) -> tuple[Formula, ...]:
        return (*self.by, *filter(None, [self.time]))

    @property
    def is_by_key(self) -> bool:
        """Whether all of a group's records have one key, and so lie in one partition."""
        return any(map(is_message_key, self.by))


class Remembering(StatefulOperation):
    """Keeps one entry for each value of `by`, and passes or drops each record."""

    recall: Recall
    shows_earlier_records = False
