"""Puts the steps of an included file in the place of each `include` in a pipeline's document."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from worker.config.document import Items, Section, read_document
from worker.config.mistakes import IncludedLine, Mistake, PipelineMistakes
from worker.config.steps import MAX_STEPS
from worker.operations.options import as_list

INCLUDE = "include"
_NOTES = ("name", "description")
_MOST_INCLUDES = 200  # Files that each include the next one twice would never end.


class PipelineDocument(NamedTuple):
    document: Any
    mistakes: list[Mistake]
    included: list[Path]  # In the order in which they were read.


def read_pipeline(
    file: Path, environment: Mapping[str, str] | None, text: bytes | None = None
) -> PipelineDocument:
    """Reads a pipeline file and all that it includes. Raises PipelineMistakes if it cannot be read."""
    document, mistakes = read_document(file, environment, text)
    reader = _IncludeReader(environment)
    if isinstance(document, Section):
        for holder in (document, *as_list(document.get("outputs"))):
            if isinstance(holder, Section) and isinstance(steps := holder.get("steps"), Items):
                holder["steps"] = _as_items(reader.expanded(steps, (file,)))
    if reader.mistakes:  # With steps left out, the later checks would only mislead.
        raise PipelineMistakes(file, mistakes + reader.mistakes)
    return PipelineDocument(document, mistakes, reader.files)


class _IncludeReader:
    def __init__(self, environment: Mapping[str, str] | None) -> None:
        self._environment = environment
        self.mistakes: list[Mistake] = []
        self.files: list[Path] = []

    def expanded(self, steps: Items, within: tuple[Path, ...]) -> Iterator[tuple[int, Any]]:
        """Each step with its line. `within` has the files that are being read, the innermost last."""
        for index, step in enumerate(steps):
            if isinstance(step, Section) and INCLUDE in step:
                yield from self._included(step, within)
            else:
                yield steps.lines[index], step

    def _included(self, step: Section, within: tuple[Path, ...]) -> Iterator[tuple[int, Any]]:
        file = within[-1].parent / str(step[INCLUDE])
        if problem := self._problem(step, file, within):
            self.mistakes.append(Mistake(step.lines[INCLUDE], problem))
            return
        self.files.append(file)
        try:
            steps, mistakes = read_document(file, self._environment)
        except PipelineMistakes as unreadable:
            steps, mistakes = Items(), unreadable.mistakes
        self.mistakes += [Mistake(IncludedLine(line, file), text) for line, text in mistakes]
        if isinstance(steps, Items) and len(steps) <= MAX_STEPS:
            _mark_lines(steps, file)
            yield from self.expanded(steps, (*within, file))
        else:
            problem = f"{file} is not a list of up to {MAX_STEPS:,} steps; start each of its steps with '- '"
            self.mistakes.append(Mistake(step.lines[INCLUDE], problem))

    def _problem(self, step: Section, file: Path, within: tuple[Path, ...]) -> str | None:
        if others := [key for key in step if key not in (INCLUDE, *_NOTES)]:
            return f"'include' cannot go with {others[0]!r}; put that in a step of its own, or in the file"
        if not isinstance(step[INCLUDE], str):
            return "'include' takes the path of one file; write one"
        if not file.is_file():
            return f"there is no file {file} to include; its path starts at the file that names it"
        if any(map(file.samefile, within)):
            circle = " includes ".join(map(str, (*within, file)))
            return f"the includes go in a circle: {circle}; remove one of them"
        if len(self.files) >= _MOST_INCLUDES:
            return f"the pipeline has more than {_MOST_INCLUDES} includes; use fewer"
        return None


def _as_items(steps: Iterator[tuple[int, Any]]) -> Items:
    items = Items()
    for line, step in steps:
        items.lines[len(items)] = line
        items.append(step)
    return items


def _mark_lines(node: Any, file: Path) -> None:
    if isinstance(node, Section):
        node.line = IncludedLine(node.line, file)
    if isinstance(node, Section | Items):
        container: Any = node
        for key, line in node.lines.items():
            container.lines[key] = IncludedLine(line, file)
            _mark_lines(container[key], file)
