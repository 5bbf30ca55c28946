"""`tailrace test`: runs the test cases that lie beside pipeline files."""

from pathlib import Path
from typing import Annotated

import typer

from worker.authoring.cases import Cases, CaseTables, cases_file, differences, load_cases
from worker.authoring.reports import CaseResult, failures, summary, write_junit
from worker.cli.arguments import PipelineFiles
from worker.cli.flags import Flags, settings_flags
from worker.cli.offline import input_registry, offline_engine, pipelines_among
from worker.cli.policy import policy_of, without_policy
from worker.config.policy import Policy
from worker.config.settings import load_settings
from worker.config.spec import Pipeline
from worker.engine.engine import Engine
from worker.planning.loader import load_pipeline


@settings_flags("policy")
def test(
    files: PipelineFiles,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML to this file.")
    ] = None,
    *,
    flags: Flags,
) -> None:
    """Run the cases in NAME.test.yaml beside each NAME.yaml. Needs no broker.

    Example: tailrace test pipelines/*.yaml --junit report.xml
    """
    policy = policy_of(flags)
    suites = {file: _run(file, policy) for file in pipelines_among(without_policy(files, flags))}
    print(*summary(suites), sep="\n")
    if junit:
        write_junit(suites, junit)
    raise typer.Exit(1 if failures(suites) else 0)


def _run(file: Path, policy: Policy | None) -> list[CaseResult]:
    pipeline = load_pipeline(file, policy=policy)
    if not cases_file(file).is_file():
        return [CaseResult("has cases", [f"no case was found; write some in {cases_file(file)}"])]
    cases = load_cases(cases_file(file))
    engine = case_engine(pipeline, cases)
    return [CaseResult(case.name, differences(engine, case)) for case in cases.cases]


def case_engine(pipeline: Pipeline, cases: Cases) -> Engine:
    settings = load_settings(hash_secret=cases.hash_secret)
    return offline_engine(
        pipeline,
        secret=settings.secret(required=pipeline.needs_secret),
        previous_secrets=settings.previous_secrets()
        if pipeline.needs_secret and not cases.hash_secret
        else (),
        registry=input_registry(pipeline, settings),
        tables=CaseTables(cases),
        repeatable=True,
    )
