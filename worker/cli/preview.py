"""`tailrace preview`: shows and audits what each output would get from sample records."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from worker.authoring.lines import plain_lines, record_lines
from worker.authoring.preview import show_preview, show_schemas
from worker.authoring.samples import Sample, Sampler
from worker.cli.arguments import PipelineFile, RecordsFile
from worker.cli.flags import CONNECTION, Flags, settings_flags
from worker.cli.offline import SchemaFile, input_registry, offline_engine
from worker.cli.policy import policy_of
from worker.cli.preview_tables import PreviewTables
from worker.config.settings import load_settings
from worker.config.spec import Pipeline
from worker.engine.engine import Engine
from worker.engine.schema_checks import check_schemas
from worker.planning.loader import load_pipeline
from worker.records.errors import ServiceRefused, SetupError

if TYPE_CHECKING:
    from worker.delivery.runtime import Runtime


@settings_flags(*CONNECTION, "policy")
def preview(
    pipeline_file: PipelineFile,
    file: RecordsFile = None,
    json: Annotated[bool, typer.Option("--json", help="Print a JSON line for each message.")] = False,
    envelope: Annotated[
        bool,
        typer.Option(
            "--envelope", help="Each line has a value, and may have a key, topic, headers and timestamp."
        ),
    ] = False,
    from_topic: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=100_000, help="Take the live input's N newest records."),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 if the audit finds anything.")] = False,
    schema: SchemaFile = None,
    key_schema: Annotated[Path | None, typer.Option(help="The same for keys.")] = None,
    schemas: Annotated[
        bool, typer.Option("--schemas", help="Print the outputs' schemas, by subject.")
    ] = False,
    *,
    flags: Flags,
) -> None:
    """Show what each output would get, and audit it. Needs no broker, and writes nothing.

    Example: tailrace preview pipelines/order-fan-out.yaml pipelines/orders.jsonl
    """
    pipeline = load_pipeline(pipeline_file, policy=policy_of(flags))
    if from_topic and (file or envelope):
        raise SetupError("--from-topic reads the input topic; leave out the file and --envelope.")
    with ExitStack() as stack:
        if from_topic:
            engine, samples = stack.enter_context(_live_input(pipeline, from_topic, flags))
        else:
            settings = load_settings(**flags)
            engine = offline_engine(
                pipeline,
                secret=settings.secret(required=pipeline.needs_secret and not schemas),
                previous_secrets=settings.previous_secrets() if pipeline.needs_secret else (),
                registry=input_registry(pipeline, settings, schema, key_schema),
                schema=schema,
                key_schema=key_schema,
                tables=stack.enter_context(closing(PreviewTables(pipeline, settings, flags, stack))),
            )
            sampler = Sampler(engine, time.time_ns() // 1_000_000)
            is_plain = sampler.takes_plain_lines and not envelope
            lines = plain_lines(file) if is_plain else record_lines(file)
            samples = (sampler.sample(line, text, envelope=envelope) for line, text in lines)
        if schemas:
            return show_schemas(engine)
        check_schemas(pipeline, engine.codecs)
        raise typer.Exit(0 if show_preview(engine, samples, json=json, strict=strict) else 1)


@contextmanager
def _live_input(pipeline: Pipeline, count: int, flags: Flags) -> Iterator[tuple[Engine, Iterable[Sample]]]:
    from worker.cli.online import connect  # Kafka's clients are slow to import.
    from worker.jobs.services import open_engine

    with connect(flags | {"log_level": "warning"}) as runtime:
        samples = live_samples(runtime, pipeline, count)
        with open_engine(runtime, pipeline, read_only=True) as engine:
            yield engine, samples


def live_samples(runtime: "Runtime", pipeline: Pipeline, count: int) -> Iterable[Sample]:
    from worker.jobs.sampling import latest_samples
    from worker.jobs.topics import input_names

    if not (topics := runtime.retrier.retry(lambda: input_names(runtime, pipeline))):
        raise ServiceRefused(f"no topic matches {pipeline.input.pattern}; correct input.pattern")
    return latest_samples(runtime, topics, pipeline.group, count)
