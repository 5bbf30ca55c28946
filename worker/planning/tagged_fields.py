"""Turns the `tags` of a step's selections into the names of the fields that one schema tags."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel

from worker.config.mistakes import Mistake
from worker.config.spec import Pipeline
from worker.config.steps import Step
from worker.formats.catalog import FORMATS
from worker.operations.operation import Operation
from worker.operations.selection import Selection
from worker.planning.field_flow import moved_to
from worker.records.paths import FieldPath
from worker.schemas.model import Schema
from worker.schemas.tags import TaggedField, tagged_fields


def selected_fields(pipeline: Pipeline, schemas: Sequence[Schema]) -> tuple[TaggedField, ...]:
    """The schemas' fields that have a tag which one of the pipeline's steps selects."""
    tags = frozenset(tag.upper() for selection in tag_selections(pipeline) for tag in selection.tags)
    return tuple(dict.fromkeys(field for schema in schemas for field in tagged_fields(schema, tags)))


def tag_selections(pipeline: Pipeline) -> list[Selection]:
    steps = [*pipeline.steps, *(step for output in pipeline.outputs for step in output.steps)]
    return [selection for step in steps for selection in _with_tags(step.options)]


def _with_tags(options: Any) -> Iterator[Selection]:
    if isinstance(options, Selection):
        yield from [options] * bool(options.tags)
    elif isinstance(options, BaseModel | list):
        for inner in options if isinstance(options, list) else vars(options).values():
            yield from _with_tags(inner)


def tag_mistakes(pipeline: Pipeline) -> Iterator[Mistake]:
    if not (format := FORMATS[pipeline.input.format]).uses_registry:
        for selection in tag_selections(pipeline):
            problem = f"'tags' come from a schema, and {format.title} has no schemas with tags"
            yield Mistake(selection.line, f"{problem}; list the fields by their names")


def options_for(step: Step, tagged: Sequence[TaggedField], above: Sequence[Operation]) -> Any:
    """A step's options, in which each selection also names its tagged fields, where they lie by then."""

    def resolved(options: Any, key: str = "") -> Any:
        if not any(_with_tags(options)):
            return options
        if isinstance(options, Selection):
            return _naming(options, tagged, above, key == "keep")
        if isinstance(options, list):
            return [*map(resolved, options)]
        return options.model_copy(
            update={name: resolved(getattr(options, name), name) for name in options.model_fields_set}
        )

    return resolved(step.options)


def _naming(
    selection: Selection, tagged: Sequence[TaggedField], above: Sequence[Operation], keeps: bool
) -> Selection:
    tags = {tag.upper() for tag in selection.tags}
    fields = [field for field in tagged if field.tag in tags]
    # No list of paths covers a type that holds itself, so there the field's name counts at any depth.
    listed = {field.path.parts for field in fields}
    outermost = [field for field in fields if field.path.parts[:-1] not in listed]
    recurring = {field.path.names[-1] for field in outermost if field.recurs and not keeps}
    places = [_exactly(place) for field in fields for place in moved_to(field.path, above) if place.parts]
    paths = {path.parts: path for path in (*places, *selection.names)}
    # A field in another that is listed would be changed twice.
    names = [paths[parts] for parts in paths if not any(parts[:end] in paths for end in range(len(parts)))]
    # With no such field the rule still stands, so that the pipeline needs the same secrets for every schema.
    absent = [] if places else [_exactly(FieldPath((f"(tagged {' or '.join(selection.tags)})",)))]
    return selection.model_copy(
        update={
            "names": [*names, *absent],
            "regexes": [*selection.regexes, *map(re.escape, sorted(recurring))],
        }
    )


def _exactly(path: FieldPath) -> FieldPath:
    """The path as if it were in backticks, so that a name which only resembles it is no near miss."""
    return FieldPath(path.parts, True, frozenset(path.names))
