"""`tailrace studio`: serves a page that shows a pipeline's fields and records, and follows its file."""

import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from worker.authoring.cases import CaseTables, case_samples, cases_file, load_cases
from worker.authoring.lines import plain_lines, record_lines
from worker.authoring.samples import Sample, Sampler
from worker.cli.arguments import PipelineFile
from worker.cli.flags import CONNECTION, Flags, settings_flags
from worker.cli.offline import SchemaFile, input_registry, offline_engine
from worker.cli.policy import policy_of
from worker.cli.preview import live_samples
from worker.cli.preview_tables import PreviewTables
from worker.cli.test import case_engine
from worker.config.settings import Settings, load_settings
from worker.config.spec import Pipeline
from worker.engine.engine import Engine
from worker.engine.schema_checks import check_schemas
from worker.extras import missing_extra
from worker.planning.loader import load_pipeline
from worker.records.errors import SetupError
from worker.schemas.registry import Registry

if TYPE_CHECKING:
    from worker.studio.workspace import Project, Setup

MOST_SAMPLES = 100_000


@settings_flags(*CONNECTION, "policy")
def studio(
    pipeline_file: PipelineFile,
    samples: Annotated[
        Path | None, typer.Argument(help="One record a line. By default, the inputs of the test cases.")
    ] = None,
    envelope: Annotated[
        bool,
        typer.Option(
            "--envelope", help="Each line has a value, and may have a key, topic, headers and timestamp."
        ),
    ] = False,
    from_topic: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=MOST_SAMPLES, help="Take the live input's N newest records."),
    ] = None,
    schema: SchemaFile = None,
    key_schema: Annotated[Path | None, typer.Option(help="The same for keys.")] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port on loopback; 0 is any free one.")] = 0,
    *,
    flags: Flags,
) -> None:
    """Serve a page that shows each field's way and each sample's steps, and follows the file as you save.

    Example: tailrace studio pipelines/sensor-anonymization.yaml pipelines/sensors.jsonl
    """
    if missing := missing_extra("flask", "studio") or missing_extra("waitress", "studio"):
        raise SetupError(f"The studio {missing}")
    if from_topic and (samples or envelope):
        raise SetupError("--from-topic reads the input topic; leave out the file and --envelope.")
    for file in filter(None, (pipeline_file, samples)):
        if not file.is_file():
            raise SetupError(f"{file}: there is no such file for the studio to follow; check its path")
    from worker.studio.server import serve  # It needs the extra.

    opener = Opener(pipeline_file, flags, samples, envelope, schema, key_schema)
    if from_topic:
        from worker.cli.online import connect  # Kafka's clients are slow to import.

        pipeline = load_pipeline(pipeline_file)
        with connect(flags | {"log_level": "warning"}) as runtime:
            opener.live = list(live_samples(runtime, pipeline, from_topic))
    print("Open this address, and keep it to yourself. Ctrl-C ends the studio.", file=sys.stderr)
    serve(opener.project(), port)


@dataclass
class Opener:
    """Opens each version of the pipeline as `preview` would or, without samples, as `test` would."""

    file: Path
    flags: Flags
    samples: Path | None = None
    envelope: bool = False
    schema: Path | None = None
    key_schema: Path | None = None
    live: list[Sample] | None = None

    def __post_init__(self) -> None:
        self._made_up_secret = os.urandom(32)
        self._now = time.time_ns() // 1_000_000

    def project(self) -> "Project":
        from worker.studio.workspace import Project

        others = (self.samples, self.schema, self.key_schema, load_settings(**self.flags).policy)
        return Project(self.file, [*filter(None, others)], self._load, self._set_up, case_engine)

    def _load(self, text: bytes | None) -> Pipeline:
        return load_pipeline(self.file, policy=policy_of(self.flags), text=text)

    def _set_up(self, pipeline: Pipeline, stack: ExitStack) -> "Setup":
        from worker.studio.workspace import Setup

        settings, notice, cases = load_settings(**self.flags), None, None
        if self.live is None and not self.samples and cases_file(self.file).is_file():
            cases = load_cases(cases_file(self.file))
            if cases.hash_secret:
                settings = load_settings(**self.flags | {"hash_secret": cases.hash_secret})
        secret = settings.secret(required=pipeline.needs_secret and bool(settings.hash_secret))
        if pipeline.needs_secret and not secret:
            notice = "TAILRACE_HASH_SECRET is not set, so these pseudonyms come from a made-up secret."
        secret = secret or self._made_up_secret
        engine = offline_engine(
            pipeline,
            secret=secret,
            previous_secrets=settings.previous_secrets() if pipeline.needs_secret and not cases else (),
            registry=self._registry(pipeline, settings),
            schema=self.schema,
            key_schema=self.key_schema,
            tables=stack.enter_context(
                closing(CaseTables(cases) if cases else PreviewTables(pipeline, settings, self.flags, stack))
            ),
            repeatable=True,
        )
        check_schemas(pipeline, engine.codecs)
        if cases:
            return Setup(
                engine, case_samples(engine, cases.cases), cases_file(self.file).name, secret, notice
            )
        if self.live is not None:
            return Setup(engine, iter(self.live), pipeline.input.title, secret, notice)
        return Setup(engine, self._in_file(engine), self.samples.name if self.samples else "", secret, notice)

    def _registry(self, pipeline: Pipeline, settings: Settings) -> Registry | None:
        if self.live is None or not (pipeline.needs_registry and settings.schema_registry_url):
            return input_registry(pipeline, settings, self.schema, self.key_schema)
        from worker.jobs.services import open_registry

        return open_registry(settings)  # A live record names its schema by an id, which no file has.

    def _in_file(self, engine: Engine) -> Iterator[Sample]:
        if self.samples:
            sampler = Sampler(engine, self._now)
            read = plain_lines if sampler.takes_plain_lines and not self.envelope else record_lines
            for line, text in islice(read(self.samples), MOST_SAMPLES):
                yield sampler.sample(line, text, envelope=self.envelope)
