import json as standard_json
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.text import Text

from worker.authoring.audit import MOST_RECORDS, Audit
from worker.authoring.lines import record_lines
from worker.authoring.render import printable, show_result
from worker.authoring.samples import Result, Sample, Sampler, try_out
from worker.cli.arguments import PipelineFile, RecordsFile
from worker.cli.flags import CONNECTION, Flags, settings_flags
from worker.cli.offline import SchemaFile, input_registry, offline_engine
from worker.config.settings import load_settings
from worker.config.spec import Pipeline
from worker.engine.engine import Engine
from worker.engine.schema_checks import check_schemas
from worker.formats.json import encode_value
from worker.planning.loader import load_pipeline
from worker.records.errors import SetupError


@settings_flags(*CONNECTION)
def preview(
    pipeline_file: PipelineFile,
    file: RecordsFile = None,
    json: Annotated[bool, typer.Option("--json", help="Print a JSON line for each message.")] = False,
    envelope: Annotated[bool, typer.Option("--envelope", help='Lines are {"key": …, "value": …}.')] = False,
    from_topic: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=100_000, help="Take the live input's N newest records."),
    ] = None,
    strict: Annotated[bool, typer.Option("--strict", help="Exit 1 if the audit finds anything.")] = False,
    schema: SchemaFile = None,
    key_schema: Annotated[Path | None, typer.Option(help="The same for keys.")] = None,
    schemas: Annotated[
        bool, typer.Option("--schemas", help="Print the schemas that would be registered, by subject.")
    ] = False,
    *,
    flags: Flags,
) -> None:
    """Show what each output would get, and audit it. Needs no broker, and writes nothing.

    Example: tailrace preview pipelines/order-fan-out.yaml pipelines/orders.jsonl
    """
    pipeline = load_pipeline(pipeline_file)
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
                registry=input_registry(pipeline, settings, schema, key_schema),
                schema=schema,
                key_schema=key_schema,
            )
            sampler = Sampler(engine, time.time_ns() // 1_000_000)
            samples = (sampler.sample(line, text, envelope=envelope) for line, text in record_lines(file))
        if schemas:
            return _print_schemas(engine)
        check_schemas(pipeline, engine.codecs)
        raise typer.Exit(_show(engine, samples, json=json, strict=strict))


@contextmanager
def _live_input(pipeline: Pipeline, count: int, flags: Flags) -> Iterator[tuple[Engine, Iterable[Sample]]]:
    from worker.cli.online import connect  # Kafka's clients are slow to import.
    from worker.jobs.sampling import latest_samples
    from worker.jobs.services import open_engine

    with connect(flags | {"log_level": "warning"}) as runtime:
        samples = latest_samples(runtime, pipeline, count)
        with open_engine(runtime, pipeline, rehearsal=True) as engine:
            yield engine, samples


def _print_schemas(engine: Engine) -> None:
    bindings = check_schemas(engine.plan.pipeline, engine.codecs)
    by_subject = {
        subject: standard_json.loads(schema.text) if schema.text.startswith(("{", "[")) else schema.text
        for binding in bindings
        for subject, schema in binding.registrations
    }
    if not by_subject:
        raise SetupError(
            "There is no schema to print: no output uses a registry, or the input's schema is not known; "
            "give it with --schema, or set TAILRACE_SCHEMA_REGISTRY_URL."
        )
    print(standard_json.dumps(by_subject, indent=2))


def _show(engine: Engine, samples: Iterable[Sample], *, json: bool, strict: bool) -> int:
    console = Console(highlight=False, stderr=json)
    audit, failed = Audit(engine.plan), False
    for result in try_out(engine, samples):
        failed |= result.failure is not None
        audit.see(result)
        if json:
            _print_for_programs(result)
        else:
            show_result(result, f"Line {result.sample.line}", console)
    sys.stdout.flush()
    findings = audit.findings()
    if findings or not json:
        extent = f"the first {MOST_RECORDS:,}" if audit.records == MOST_RECORDS else audit.records
        console.print(
            Text(f"Audit of {extent} records: {len(findings) or 'nothing'} to look at", style="bold")
        )
    for text, line in findings:
        place = f" (first on line {line})" if line else ""
        console.print(Text(printable(f"  ! {text}{place}"), style="yellow"), soft_wrap=True)
    return int(failed or (strict and bool(findings)))


def _print_for_programs(result: Result) -> None:
    lines = [{"topic": sent.topic, "key": sent.key, "value": sent.value} for sent in result.sent]
    if failure := result.failure:
        _, step, error, message = failure
        lines = [{"line": result.sample.line, "step": step, "error": error, "message": message}]
    sys.stdout.buffer.writelines(encode_value(line) + b"\n" for line in lines)
