"""Refuses two pipeline files that share a name or a consumer group."""

from collections.abc import Iterable

from worker.config.document import read_document
from worker.config.mistakes import Mistake, PipelineMistakes
from worker.config.spec import Pipeline


def check_own_name(pipeline: Pipeline, others: Iterable[Pipeline]) -> None:
    """Raises PipelineMistakes on a clash, since two pipelines in one group would split the input."""
    for other in others:
        if other.name == pipeline.name or other.group == pipeline.group:
            document, _ = read_document(pipeline.file, None)
            if other.name == pipeline.name:
                line, option, shared = document.lines["name"], "name", f"name {pipeline.name!r}"
            else:
                line = document["input"].lines.get("group", document.lines["name"])
                option, shared = "input.group", f"consumer group {pipeline.group!r}"
            harm = "offsets and partitions" if other.group == pipeline.group else "dead letters and metrics"
            problem = f"{other.file} has the {shared} too, so the two would mix up their {harm}"
            raise PipelineMistakes(pipeline.file, [Mistake(line, f"{problem}; give each its own {option}")])
