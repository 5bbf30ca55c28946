"""Reports the results of a pipeline's test cases, as text and as JUnit XML."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias
from xml.etree.ElementTree import Element, ElementTree, SubElement

from worker.authoring.render import printable
from worker.records.errors import SetupError


class CaseResult(NamedTuple):
    name: str
    differences: list[str]  # Empty if the case passed.


# By pipeline file.
Suites: TypeAlias = dict[Path, list[CaseResult]]


def failures(suites: Suites) -> int:
    return sum(bool(case.differences) for cases in suites.values() for case in cases)


def summary(suites: Suites) -> Iterator[str]:
    for file, cases in suites.items():
        yield str(file)
        for name, differences in cases:
            yield f"  {'FAIL' if differences else 'ok  '}  {printable(name)}"
            yield from (f"          {printable(line)}" for line in differences)
    failed = failures(suites)
    yield f"\n{sum(map(len, suites.values())) - failed} passed, {failed} failed"


def write_junit(suites: Suites, target: Path) -> None:
    root = Element("testsuites")
    for file, cases in suites.items():
        counts = {"tests": str(len(cases)), "failures": str(failures({file: cases}))}
        suite = SubElement(root, "testsuite", {"name": str(file), **counts})
        for name, differences in cases:
            case = SubElement(suite, "testcase", classname=file.stem, name=printable(name))
            if lines := [*map(printable, differences)]:
                SubElement(case, "failure", message=lines[0]).text = "\n".join(lines)
    try:
        ElementTree(root).write(target, encoding="utf-8", xml_declaration=True)
    except OSError as error:
        problem = f"the report cannot be written ({error.strerror})"
        raise SetupError(f"{target}: {problem}; check its path") from None
