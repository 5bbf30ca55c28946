"""`tailrace explain`: prints a pipeline's plan, and which fields reach which topic."""

import json
from pathlib import Path
from typing import Annotated

import typer

from worker.authoring import explanation
from worker.authoring.comparison import more_exposed
from worker.authoring.inventory import inventory
from worker.authoring.render import printable
from worker.cli.arguments import PipelineFile
from worker.cli.offline import SchemaFile, input_registry, offline_engine
from worker.config.settings import load_settings
from worker.extras import missing_extra
from worker.planning.loader import load_pipeline
from worker.planning.planner import plan
from worker.planning.services import Services
from worker.planning.tagged_fields import selected_fields
from worker.records.errors import SetupError


def explain(
    pipeline_file: PipelineFile,
    schema: SchemaFile = None,
    diff: Annotated[
        Path | None,
        typer.Option(
            metavar="OLD", help="List what leaves now and did not in this older file. If any, exit 1."
        ),
    ] = None,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Draw the pipeline as a Mermaid chart.")] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Print each output's fields, sources and treatments as JSON.")
    ] = False,
    html: Annotated[
        bool, typer.Option("--html", help="Print one self-contained page for a reviewer. It holds no record.")
    ] = False,
) -> None:
    """Show the plan after pushdown, and which fields reach which topic. Needs no broker and no secret.

    Example: tailrace explain pipelines/sensor-anonymization.yaml
    """
    if diff and mermaid:
        raise SetupError("--diff prints a list, not a chart; leave out --mermaid.")
    if as_json and (diff or mermaid):
        raise SetupError("--json prints the inventory alone; leave out --diff and --mermaid.")
    if html and (as_json or mermaid):
        raise SetupError("--html prints a page; leave out --json and --mermaid.")
    if html and (missing := missing_extra("jinja2", "studio")):
        raise SetupError(f"--html {missing}")
    pipeline = load_pipeline(pipeline_file)
    engine = offline_engine(
        pipeline, registry=input_registry(pipeline, load_settings(), schema), schema=schema
    )
    input_schema = None if mermaid else next(iter(engine.codecs.values.latest_schemas()), None)
    if as_json:
        print(json.dumps(inventory(engine.plan, input_schema), indent=2))
        return
    changes = []
    if diff:
        old = load_pipeline(diff)
        services = Services(tagged=selected_fields(old, engine.codecs.values.latest_schemas()))
        changes = more_exposed(engine.plan, plan(old, services), input_schema)
    if html:
        from worker.studio.report import report  # It needs the extra.

        print(report(engine.plan, input_schema, diff.name if diff else None, changes))
    elif diff:
        print(*map(printable, changes or [f"Nothing leaves that did not in {diff}."]), sep="\n")
    else:
        lines = explanation.chart(engine.plan) if mermaid else explanation.page(engine.plan, input_schema)
        print("\n".join(map(printable, lines)))
    if changes:
        raise typer.Exit(1)
