"""Follows a pipeline's files, and holds what the engine and the reports say of their latest version."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from worker.authoring.audit import Audit, Finding
from worker.authoring.cases import Cases, cases_file
from worker.authoring.inventory import inventory
from worker.authoring.samples import Result, Sample, try_out
from worker.config.includes import read_pipeline
from worker.config.mistakes import IncludedLine, PipelineMistakes
from worker.config.spec import Pipeline
from worker.engine.engine import Engine
from worker.monitoring.logs import log_crash
from worker.planning.erasability import ways_to_erase
from worker.records.errors import ServiceRefused, ServiceUnavailable, SetupError
from worker.studio.diagram import diagram
from worker.tables.file import FileSource

# The errors that a user can mend. No text of theirs holds a record.
MENDABLE = (SetupError, ServiceRefused, ServiceUnavailable)
_SECONDS_AT_A_TIME = 0.1


class Setup(NamedTuple):
    engine: Engine
    samples: Iterator[Sample]
    origin: str  # Where the samples come from, in words.
    secret: bytes | None
    notice: str | None = None


class Project(NamedTuple):
    """How the command's arguments and settings open a pipeline."""

    file: Path
    other_files: list[Path]  # A change to one of these counts as a change to the pipeline.
    load: Callable[[bytes | None], Pipeline]  # The file, or some text in its place.
    set_up: Callable[[Pipeline, ExitStack], Setup]
    case_engine: Callable[[Pipeline, Cases], Engine]


@dataclass
class ShownMistake:
    problem: str
    fix: str = ""
    pointer: str = ""  # An expression, with a mark below its mistake.
    place: str = ""
    line: int = 0
    excerpt: list[tuple[int, str]] = field(default_factory=list)


class DraftMistakes(PipelineMistakes):
    """Those that a file would have after an edit. Their lines are lines of the draft."""

    def __init__(self, found: PipelineMistakes, draft: bytes) -> None:
        super().__init__(found.file, found.mistakes)
        self.draft = draft


class Run:
    """One version of a pipeline, and its samples' results so far."""

    def __init__(self, setup: Setup) -> None:
        self.setup, self.engine = setup, setup.engine
        self.schema = next(iter(self.engine.codecs.values.latest_schemas()), None)
        self.inventory = inventory(self.engine.plan, self.schema)
        self.diagrams = [*map(diagram, self.inventory["outputs"])]
        self.erasure = list(ways_to_erase(self.engine.plan.pipeline))
        self.results: list[Result] = []
        self.findings: list[Finding] = []
        self.is_done = False
        self.audit = Audit(self.engine.plan)
        self._pending = try_out(self.engine, setup.samples)

    def advance(self) -> None:
        """Takes more samples through, and returns soon, so that the page stays usable meanwhile."""
        deadline = time.monotonic() + _SECONDS_AT_A_TIME
        for result in self._pending:
            self.results.append(result)
            self.audit.see(result)
            if time.monotonic() > deadline:
                return
        self.findings, self.is_done = self.audit.findings(), True


class Workspace:
    """Has a `run`, or else `mistakes`. `version` rises whenever either changes."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.run: Run | None = None
        self.mistakes: list[ShownMistake] = []
        self.version = 0
        self._stack = ExitStack()
        self._stamps: dict[Path, object] = {}

    def refresh(self) -> None:
        """Loads the files again if one has changed, and works on the samples if some are left."""
        try:
            if not self._stamps or any(_stamp(file) != stamp for file, stamp in self._stamps.items()):
                self._load()
            if self.run and not self.run.is_done:
                self.version += 1
                self.run.advance()
        except MENDABLE as error:
            self.run, self.mistakes = None, shown_mistakes(error)
            if isinstance(error, PipelineMistakes):
                files = [_file_of(error, mistake.line) for mistake in error.mistakes]
                self._watch(*files, *(file.parent for file in files))  # A missing file may be added.
        except Exception as bug:
            log_crash(bug)  # A traceback could quote a record.
            problem = f"Tailrace met an unexpected {type(bug).__name__}"
            self.run, self.mistakes = None, [ShownMistake(problem, "please report it")]

    def close(self) -> None:
        self._stack.close()

    def _load(self) -> None:
        self.close()
        self.version += 1
        project, self._stamps = self.project, {}
        self._watch(project.file, cases_file(project.file), *project.other_files)
        pipeline = project.load(None)
        self._watch(*read_pipeline(project.file, None).included)
        self.run, self.mistakes = Run(project.set_up(pipeline, self._stack)), []
        tables = [table for step in self.run.engine.plan.operations for table in step.effects.tables]
        self._watch(*(table.file for table in tables if isinstance(table, FileSource)))

    def _watch(self, *files: Path) -> None:
        for file in files:
            self._stamps.setdefault(file, _stamp(file))


def _stamp(file: Path) -> object:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size


def _file_of(error: PipelineMistakes, line: int) -> Path:
    return line.file if isinstance(line, IncludedLine) else error.file


def shown_mistakes(error: Exception) -> list[ShownMistake]:
    if not isinstance(error, PipelineMistakes):
        return [ShownMistake(*_parts(str(error)))]
    shown, drafts = [], {error.file: error.draft} if isinstance(error, DraftMistakes) else {}
    for line, text in error.mistakes:
        file = _file_of(error, line)
        try:
            content = drafts.get(file) or file.read_bytes()
        except OSError:
            content = b""
        lines = [(number, row.decode(errors="replace")) for number, row in enumerate(content.splitlines(), 1)]
        excerpt = lines[max(0, line - 3) : line + 2]
        shown.append(ShownMistake(*_parts(text), f"{file}:{line}", line, excerpt))
    return shown


def _parts(text: str) -> tuple[str, str, str]:
    """A message's problem, its fix, and its further lines."""
    sentence, _, pointer = text.partition("\n")
    problem, _, fix = sentence.partition("; ")
    return problem, fix, pointer
