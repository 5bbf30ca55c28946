"""Finds the mistakes that the input's schema shows, before any record is read."""

from collections.abc import Sequence

from worker.config.spec import Pipeline
from worker.engine.binding import Binding
from worker.engine.codecs import Codecs
from worker.engine.engine import Engine
from worker.records.errors import RecordError, SetupError


def check_schemas(pipeline: Pipeline, codecs: Codecs) -> list[Binding]:
    """Checks a pipeline against the input's latest schemas, and returns their bindings.

    Raises SetupError for a type mistake, and ServiceRefused for what the registry would refuse.
    """
    if not codecs.is_typed:
        bindings = [codecs.untyped]
    else:
        try:
            bindings = [codecs.for_schemas(schema, None) for schema in codecs.values.latest_schemas()]
        except RecordError as error:
            raise SetupError(f"{pipeline.file}: the input's latest schema cannot be used: {error}") from None
    mistakes = dict.fromkeys(
        f"{pipeline.file}: {step} does not suit the input's schema: {error}"
        for binding in bindings
        for step, error in binding.problems
    )
    if mistakes:
        raise SetupError("\n".join(mistakes))
    for binding in bindings:
        for subject, schema in codecs.registrations(binding):
            codecs.registry.check(subject, schema)
    return bindings


def check_topic_schemas(engine: Engine, topics: Sequence[str]) -> list[Binding]:
    """Runs `check_schemas` for each of these input topics."""
    distinct = dict.fromkeys(engine.for_topic(topic).codecs for topic in topics)
    return [binding for codecs in distinct for binding in check_schemas(engine.plan.pipeline, codecs)]
