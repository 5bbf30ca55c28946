"""Loads a pipeline file, and reports all its mistakes together."""

import os
from collections.abc import Mapping
from pathlib import Path

from worker.config.document import Section
from worker.config.includes import read_pipeline
from worker.config.mistakes import Mistake, PipelineMistakes
from worker.config.policy import Policy
from worker.config.settings import names_second_cluster
from worker.config.spec import Needs, Pipeline
from worker.config.validation import validate
from worker.planning.checks import cross_check
from worker.planning.planner import plan
from worker.planning.policy_checks import named_field_mistakes, policy_mistakes
from worker.planning.schema_files import schema_file_mistakes
from worker.planning.services import Services
from worker.planning.state import state_needs
from worker.planning.tagged_fields import tag_mistakes, tag_selections
from worker.tables.topic import TopicSource


def load_pipeline(
    file: Path,
    environment: Mapping[str, str] = os.environ,
    policy: Policy | None = None,
    text: bytes | None = None,
) -> Pipeline:
    """Returns the checked pipeline, or raises PipelineMistakes. It needs no broker and no secret.

    `text` is read in place of the file, to try an edit before it is written.
    """
    document, mistakes, _ = read_pipeline(file, environment, text)
    if not isinstance(document, Section):
        problem = "the file is empty" if document is None else "the file is not a mapping"
        raise PipelineMistakes(file, [Mistake(1, f"{problem}; a pipeline has a name, an input and outputs")])
    pipeline, invalid = validate(Pipeline, document, file.parent)
    second_cluster = names_second_cluster(environment)
    mistakes += [*invalid, *cross_check(document, second_cluster)]
    if pipeline is None:
        raise PipelineMistakes(file, mistakes)
    pipeline = pipeline.with_defaults(file, environment, second_cluster)
    if policy:
        pipeline = pipeline.with_policy(policy.for_pipeline(pipeline.name))
    mistakes += [*schema_file_mistakes(pipeline), *tag_mistakes(pipeline)]
    try:
        planned = plan(pipeline, Services())
    except PipelineMistakes as found:
        mistakes += found.mistakes
    else:
        mistakes += policy_mistakes(planned)
        if not tag_selections(pipeline):  # Otherwise only a schema shows what is left.
            mistakes += named_field_mistakes(planned)
    if mistakes:
        raise PipelineMistakes(file, mistakes)
    effects = [operation.effects for operation in planned.operations]
    secret = any(declared.keyed for declared in effects) or any(
        f.expression.needs_secret for f in planned.formulas
    )
    formats = frozenset(name for declared in effects for table in declared.tables for name in table.formats)
    topics = frozenset(t.name for declared in effects for t in declared.tables if isinstance(t, TopicSource))
    formats |= {name for listed in planned.lists for name in listed.source.formats}
    topics |= {listed.name for listed in planned.lists if not listed.source.file}
    keys = frozenset(declared.cipher.keys for declared in effects if declared.cipher)
    topics |= {use.topic for use in keys} | ({pipeline.state_topic} if planned.stateful else set())
    return pipeline.with_needs(Needs(secret, formats, topics, keys, state_needs(planned)))
