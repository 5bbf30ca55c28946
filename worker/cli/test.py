from pathlib import Path
from typing import Annotated, NamedTuple
from xml.etree.ElementTree import Element, ElementTree, SubElement

import typer

from worker.authoring.cases import CaseTables, cases_file, differences, load_cases
from worker.authoring.render import printable
from worker.cli.offline import PipelineFiles, input_registry, offline_engine, pipelines_among
from worker.config.settings import load_settings
from worker.planning.loader import load_pipeline
from worker.records.errors import SetupError


class Outcome(NamedTuple):
    name: str
    differences: list[str]


def test(
    files: PipelineFiles,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write JUnit XML to this file.")
    ] = None,
) -> None:
    """Run the cases in NAME.test.yaml beside each NAME.yaml. Needs no broker.

    Example: tailrace test pipelines/*.yaml --junit report.xml
    """
    suites = {file: _run(file) for file in pipelines_among(files)}
    for file, outcomes in suites.items():
        print(file)
        for name, found in outcomes:
            print(
                f"  {'FAIL' if found else 'ok  '}  {name}", *(f"          {line}" for line in found), sep="\n"
            )
    everything = [outcome for outcomes in suites.values() for outcome in outcomes]
    failed = sum(bool(outcome.differences) for outcome in everything)
    print(f"\n{len(everything) - failed} passed, {failed} failed")
    if junit:
        _write_junit(suites, junit)
    raise typer.Exit(1 if failed else 0)


def _run(file: Path) -> list[Outcome]:
    pipeline = load_pipeline(file)
    if not cases_file(file).is_file():
        return [Outcome("has cases", [printable(f"no case was found; write some in {cases_file(file)}")])]
    cases = load_cases(cases_file(file))
    settings = load_settings(hash_secret=cases.hash_secret)
    engine = offline_engine(
        pipeline,
        secret=settings.secret(required=pipeline.needs_secret),
        registry=input_registry(pipeline, settings),
        tables=CaseTables(cases),
    )
    return [
        Outcome(printable(case.name), [*map(printable, differences(engine, case))]) for case in cases.cases
    ]


def _write_junit(suites: dict[Path, list[Outcome]], target: Path) -> None:
    root = Element("testsuites")
    for file, outcomes in suites.items():
        failures = sum(bool(outcome.differences) for outcome in outcomes)
        suite = SubElement(
            root, "testsuite", name=str(file), tests=str(len(outcomes)), failures=str(failures)
        )
        for name, found in outcomes:
            case = SubElement(suite, "testcase", classname=file.stem, name=name)
            if found:
                SubElement(case, "failure", message=found[0]).text = "\n".join(found)
    try:
        ElementTree(root).write(target, encoding="utf-8", xml_declaration=True)
    except OSError as error:
        raise SetupError(
            f"{target}: the report cannot be written ({error.strerror}); check its path"
        ) from None
