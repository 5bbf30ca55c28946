"""From a file to a checked pipeline."""

import os
from collections.abc import Mapping
from pathlib import Path

from worker.config.document import Section, read_document
from worker.config.mistakes import Mistake, PipelineMistakes
from worker.config.spec import Pipeline
from worker.config.validation import validate
from worker.planning.checks import cross_check, uses_secret


def load_pipeline(file: Path, environment: Mapping[str, str] = os.environ) -> Pipeline:
    """Raises PipelineMistakes with all that is wrong. Needs no broker and no secret."""
    document, mistakes = read_document(file, environment)
    if not isinstance(document, Section):
        problem = "the file is empty" if document is None else "the file is not a mapping"
        raise PipelineMistakes(file, [Mistake(1, f"{problem}; a pipeline has a name, an input and outputs")])
    pipeline, invalid = validate(Pipeline, document, file.parent)
    mistakes += [*invalid, *cross_check(document)]
    if pipeline is None or mistakes:
        raise PipelineMistakes(file, mistakes)
    return pipeline.settled(file, uses_secret(document))
