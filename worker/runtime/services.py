"""The one place where a pipeline's engine gets what it needs from outside."""

from collections.abc import Iterator
from contextlib import contextmanager

from worker.pipeline.engine import Engine
from worker.pipeline.services import Services
from worker.pipeline.spec import Pipeline
from worker.runtime.context import Context


@contextmanager
def open_engine(
    context: Context, pipeline: Pipeline, compacted: frozenset[str] = frozenset()
) -> Iterator[Engine]:
    """Connects only to what the pipeline uses, so most need no broker. Services last as long as the block.

    `compacted` holds the outputs that a broker, if one was asked, says are compacted.
    """
    settings = context.settings
    secret = settings.secret(required=pipeline.needs_secret)
    yield Engine(pipeline, Services(hash_secret=secret, compacted=compacted, fast_path=settings.fast_path))
