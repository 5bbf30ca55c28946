"""`tailrace check`: finds the mistakes in pipeline files and, if asked, tries their connections."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from worker.authoring.clashes import check_own_name
from worker.cli.arguments import PipelineFiles
from worker.cli.flags import CONNECTION, Flags, settings_flags
from worker.cli.offline import offline_engine, pipelines_among
from worker.cli.policy import policy_of, without_policy
from worker.config.settings import load_settings
from worker.config.spec import Pipeline
from worker.config.topic_names import is_computed
from worker.engine.engine import Engine
from worker.engine.schema_checks import check_schemas
from worker.planning.erasability import ways_to_erase
from worker.planning.loader import load_pipeline
from worker.planning.policy_checks import check_own_hash_scope
from worker.records.errors import SetupError
from worker.tables.table import UnknownColumns

if TYPE_CHECKING:
    from worker.jobs.topics import Topics


@settings_flags(*CONNECTION, "policy")
def check(
    files: PipelineFiles,
    connect: Annotated[
        bool, typer.Option("--connect", help="Also verify the topics, permissions, schemas and connections.")
    ] = False,
    *,
    flags: Flags,
) -> None:
    """Find every mistake in pipeline files. Needs no broker and no secret.

    If a pipeline has a delete rule, it also says how each output can be erased.

    Example: tailrace check pipelines/*.yaml
    """
    policy = policy_of(flags)
    files, sound = pipelines_among(without_policy(files, flags)), list[Pipeline]()
    for file in files:
        try:
            pipeline = load_pipeline(file, policy=policy)
            check_own_name(pipeline, sound)
            check_own_hash_scope(pipeline, sound)
            with suppress(UnknownColumns):  # Only its server can give the fields of such a table.
                check_schemas(pipeline, _engine(pipeline).codecs)
        except SetupError as mistakes:
            print(mistakes, file=sys.stderr)
        else:
            sound.append(pipeline)
            if not connect:
                _report(f"{file}: ok", ways_to_erase(pipeline))
    if len(sound) < len(files):
        raise typer.Exit(2)
    if connect:
        _check_connections(sound, flags)


def _engine(pipeline: Pipeline) -> Engine:
    """Builds the engine, with the real secrets only if `detokenize` must be checked against them."""
    engine = offline_engine(pipeline)
    if not any(formula.expression.assumes_secret for formula in engine.plan.formulas):
        return engine
    settings = load_settings()
    secret, previous = settings.secret(required=False), settings.previous_secrets()
    return offline_engine(pipeline, secret=secret, previous_secrets=previous)


def _check_connections(pipelines: list[Pipeline], flags: Flags) -> None:
    from worker.cli.online import connect  # Kafka's clients are slow to import.
    from worker.jobs.check import check_connection

    with connect(flags | {"log_format": "text"}) as runtime:
        for pipeline in pipelines:
            topics = check_connection(runtime, pipeline)
            verdict = f"{pipeline.file}: ok, and so are its topics, permissions and schemas"
            compacted = topics.compacted | topics.compacted_computed
            _report(verdict, [*_computed_topics(pipeline, topics), *ways_to_erase(pipeline, compacted)])


def _computed_topics(pipeline: Pipeline, topics: "Topics") -> Iterator[str]:
    for output in filter(is_computed, pipeline.topic_names.outputs):
        names = sorted(name for name, written in topics.outputs.items() if output in written.stated_as)
        yield f"the topics of {output}: {', '.join(names) or 'none yet'}"


def _report(verdict: str, details: Iterable[str]) -> None:
    print(verdict, *details, sep="\n  ")
