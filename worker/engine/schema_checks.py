"""Finds the mistakes that the input's schema shows, before any record is read."""

from worker.config.spec import Pipeline
from worker.engine.codecs import Binding, Codecs
from worker.formats.avro.wire import prefix_for
from worker.records.errors import RecordError, SetupError


def input_subjects(pipeline: Pipeline) -> list[str]:
    source = pipeline.input
    return [source.subject] if source.subject else [f"{topic}-value" for topic in source.topics]


def check_schemas(pipeline: Pipeline, codecs: Codecs) -> list[Binding]:
    """Raises SetupError for a type mistake, and ServiceRefused for what the registry would refuse."""
    if pipeline.input.format == "json":
        bindings = [codecs.untyped]
    else:
        latest = {subject: codecs.registry.latest(subject) for subject in input_subjects(pipeline)}
        try:
            bindings = [codecs.for_schemas(prefix_for(id), None) for id in latest.values() if id is not None]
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
        for encoder in binding.avro_encoders:
            codecs.registry.check(encoder.subject, encoder.text)
    return bindings
