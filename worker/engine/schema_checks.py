"""Finds the mistakes that the input's schema shows, before any record is read."""

from collections.abc import Sequence

from worker.config.spec import Pipeline
from worker.engine.binding import Binding
from worker.engine.codecs import Codecs
from worker.engine.engine import Engine
from worker.planning.planner import plan
from worker.planning.schema_leaks import check_words
from worker.planning.services import Services
from worker.records.errors import RecordError, SetupError


def check_schemas(pipeline: Pipeline, codecs: Codecs) -> list[Binding]:
    """Checks a pipeline against the input's latest schemas, and returns their bindings.

    Raises SetupError for a type mistake, and ServiceRefused for what the registry would refuse.
    """
    if not codecs.is_typed:
        bindings = [codecs.untyped]
    else:
        try:
            latest = codecs.values.latest_schemas()
            for source in latest if pipeline.policy.words and codecs.format.has_schema else ():
                check_words(plan(pipeline, Services()), source)
            bindings = [codecs.for_schemas(source, None) for source in latest]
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


def _codecs_for_latest(engine: Engine, topic: str) -> Codecs:
    codecs = engine.for_topic(topic).codecs
    if engine.tags is None:
        return codecs
    return engine.for_tagged(engine.tags.in_latest_of(codecs.values)).for_topic(topic).codecs


def check_topic_schemas(engine: Engine, topics: Sequence[str]) -> list[Binding]:
    """Runs `check_schemas` for each of these input topics."""
    distinct = dict.fromkeys(_codecs_for_latest(engine, topic) for topic in topics)
    return [binding for codecs in distinct for binding in check_schemas(engine.plan.pipeline, codecs)]
