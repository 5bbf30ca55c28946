from typing import Annotated

import typer

from worker.authoring import explanation
from worker.authoring.render import printable
from worker.cli.arguments import PipelineFile
from worker.cli.offline import SchemaFile, input_registry, offline_engine
from worker.config.settings import load_settings
from worker.planning.loader import load_pipeline


def explain(
    pipeline_file: PipelineFile,
    schema: SchemaFile = None,
    mermaid: Annotated[bool, typer.Option("--mermaid", help="Draw the pipeline as a Mermaid chart.")] = False,
) -> None:
    """Show the plan after pushdown, and which fields reach which topic. Needs no broker and no secret.

    Example: tailrace explain pipelines/sensor-anonymization.yaml
    """
    pipeline = load_pipeline(pipeline_file)
    engine = offline_engine(
        pipeline, registry=input_registry(pipeline, load_settings(), schema), schema=schema
    )
    if mermaid:
        lines = explanation.chart(engine.plan)
    else:
        lines = explanation.page(engine.plan, next(iter(engine.codecs.values.latest_schemas()), None))
    print("\n".join(map(printable, lines)))
