"""Sets up the search of a pipeline's outputs for what its delete rules match, for `purge` and `export`."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager

from worker.config.spec import Pipeline
from worker.config.topic_names import is_computed
from worker.delivery.encryption_keys import open_keys
from worker.delivery.runtime import Runtime
from worker.delivery.scanning import ScanProgress
from worker.delivery.start_offsets import input_commits
from worker.engine.engine import Engine
from worker.jobs.digest_history import DigestHistory
from worker.jobs.fingerprints import SecretGuard
from worker.jobs.output_topics import WrittenTopic, orphaned_topics, published_topics
from worker.jobs.purge.encryption import EncryptedRecords, SubjectKeys
from worker.jobs.purge.input_index import InputIndex
from worker.jobs.purge.matcher import RuleMatcher
from worker.jobs.purge.output_scan import OutputScan
from worker.jobs.purge.readable import ReadableSubjects
from worker.jobs.services import open_engine
from worker.jobs.topics import input_names, partitions_of
from worker.kafka.errors import CannotContinue
from worker.planning.output_delete_rules import delete_rules
from worker.planning.plan import Branch
from worker.planning.topic_directory import TopicDirectory
from worker.records.errors import SetupError


class OutputSearch:
    """Knows a pipeline's topics, and makes the scan of each output."""

    def __init__(self, runtime: Runtime, engine: Engine, progress: Callable[[str], ScanProgress]) -> None:
        self.engine, self._runtime = engine, runtime
        self._pipeline = pipeline = engine.plan.pipeline
        # The outputs below a delete rule, as the pipeline file names them.
        self.ruled = {branch.output.topic for branch in engine.plan.branches if delete_rules(branch)}
        if not self.ruled:
            raise SetupError(f"{pipeline.file}: {_why_no_rule(pipeline)}")
        inputs = runtime.retrier.retry(lambda: runtime.input_cluster.topics(input_names(runtime, pipeline)))
        self.input_partitions = partitions_of(inputs)
        self._input_topics = pipeline.input.topics or list(inputs)
        self.secret = SecretGuard(runtime.settings, pipeline)
        self.secret.check(commits := input_commits(runtime, pipeline.group, self.input_partitions))
        self._history = DigestHistory(commits)
        self._index = InputIndex(runtime, engine, progress, self._input_topics)
        # An output's topics share one, since it holds the digests of all the listed values.
        self._readable: dict[frozenset[str], ReadableSubjects] = {}

    def close(self) -> None:
        self._index.close()

    def outputs(self, pipeline: Pipeline) -> dict[str, WrittenTopic]:
        """The topics that the pipeline, as it is stated, has written. Raises if none lies below a rule."""
        outputs = published_topics(self._runtime, pipeline, self._input_topics)
        outputs |= orphaned_topics(self._runtime, pipeline, outputs)
        if not any(written.stated_as & self.ruled for written in outputs.values()):
            why = f"no topic that matches {pipeline.input.pattern} has an output"
            if computed := sorted(filter(is_computed, self.ruled)):
                why = f"no topic matches {' or '.join(computed)}"
            raise CannotContinue(f"there is nothing to {_verb(pipeline)}: {why}")
        return outputs

    def branches(self, stated_as: set[str]) -> list[Branch]:
        return [branch for branch in self.engine.plan.branches if branch.output.topic in stated_as]

    def scan(
        self, topic: str, stated_as: set[str], keys: Sequence[SubjectKeys], *, is_erasable: bool
    ) -> OutputScan:
        runtime, engine = self._runtime, self.engine
        if (outputs := frozenset(stated_as)) not in self._readable:
            self._readable[outputs] = ReadableSubjects(runtime.settings, engine, stated_as)
        matcher = RuleMatcher(engine, self._index, self._readable[outputs], self._history, topic, stated_as)
        encrypted = EncryptedRecords(engine, keys, stated_as)
        return OutputScan(runtime, self._pipeline.group, matcher, encrypted, is_erasable=is_erasable)


@contextmanager
def open_search(
    runtime: Runtime, pipeline: Pipeline, progress: Callable[[str], ScanProgress]
) -> Iterator[OutputSearch]:
    with ExitStack() as stack:
        decrypts = not all(use.encrypts for use in pipeline.key_uses)
        live = stack.enter_context(open_keys(runtime, pipeline, read_only=True)) if decrypts else None
        # Names that never became topics must not use up the limit.
        any_topic = TopicDirectory(most_topics=None)
        engine = stack.enter_context(
            open_engine(runtime, _tombstoning_deletes(pipeline), read_only=True, keys=live, topics=any_topic)
        )
        yield stack.enter_context(closing(OutputSearch(runtime, engine, progress)))


def _verb(pipeline: Pipeline) -> str:
    return "export" if pipeline.subject and not pipeline.subject.must_be_listed else "purge"


def _why_no_rule(pipeline: Pipeline) -> str:
    if not pipeline.subject:
        return "there is nothing to purge by; add a delete_record step"
    if pipeline.subject.must_be_listed:
        return "no delete_record step lists that subject, so workers would publish it again; list it first"
    return "no step says which field names a person; give the input's field with --field"


def _tombstoning_deletes(pipeline: Pipeline) -> Pipeline:
    """A copy whose steps run as written, and whose only tombstones show the keys of deleted records."""
    changes = {"compacted": True, "tombstones": "deletes", "unmatched": "ignore"}
    outputs = [output.model_copy(update=changes) for output in pipeline.outputs]
    return pipeline.model_copy(update={"outputs": outputs, "pushdown": False}).for_purge()
