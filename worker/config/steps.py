"""The model of a step in the pipeline file: a name, and the options of exactly one processor."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Field,
    ValidationInfo,
    create_model,
    model_validator,
)

from worker.config.mistakes import IncludedLine
from worker.operations.declaration import Processor
from worker.operations.formula import Condition
from worker.operations.options import (
    Options,
    Text,
)
from worker.processors.catalog import PROCESSORS

MAX_STEPS = 1000


class _Step(Options):
    name: Text | None = Field(None, description="what errors, metrics and `explain` call the step")
    description: Text | None = Field(None, description="a note for readers")
    when: Condition | None = Field(None, description="a condition; the step runs only where it is true")
    # The loader has put the file's steps in its place, so this serves only the docs and the editors' schema.
    include: Text | None = Field(None, description="in place of a processor: a file with a list of steps")

    @model_validator(mode="wrap")
    @classmethod
    def _starts_paths_at_its_file(
        cls, stated: Any, validate: Callable[[Any], Self], info: ValidationInfo
    ) -> Self:
        if info.context is None or not isinstance(line := getattr(stated, "line", 1), IncludedLine):
            return validate(stated)
        folder, info.context.folder = info.context.folder, line.file.parent
        try:
            return validate(stated)
        finally:
            info.context.folder = folder

    @model_validator(mode="after")
    def _has_one_processor(self) -> Self:
        named = [name for name in PROCESSORS if name in self.model_fields_set]
        if not named:
            raise ValueError(f"the step has no processor; add one of {', '.join(PROCESSORS)}")
        if len(named) > 1:
            raise ValueError(f"one step has {' and '.join(named)}; start a new step with '- ' for each")
        return self

    @property
    def processor(self) -> Processor:
        return next(processor for name, processor in PROCESSORS.items() if name in self.model_fields_set)

    @property
    def options(self) -> Any:
        return getattr(self, self.processor.name)


if TYPE_CHECKING:
    Step = _Step
else:
    Step = create_model(
        "Step",
        __base__=_Step,
        **{
            name: (processor.options, Field(None, description=processor.summary))
            for name, processor in PROCESSORS.items()
        },
    )

# `steps:` with every step commented out is null to YAML.
Steps = Annotated[list[Step], Field(max_length=MAX_STEPS), BeforeValidator(lambda steps: steps or [])]
