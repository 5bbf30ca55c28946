"""Creates a pipeline's missing output topics, with the partitions and retention of their inputs."""

from collections.abc import Mapping, Sequence
from functools import cache, partial

from worker.config.spec import Pipeline
from worker.delivery.runtime import Runtime
from worker.jobs.output_topics import WrittenTopic
from worker.jobs.replication import MAX_COMPACTION_LAG, Replication, create_topic
from worker.kafka.cluster import BROKERS_DEFAULT, Topic
from worker.planning.plan import Branch
from worker.planning.planner import plan
from worker.planning.services import Services

# Left at the broker's default, which is for ever, an erased record could outlive its tombstone indefinitely.
MAX_COMPACTION_LAG_MS = 24 * 60 * 60 * 1000
# For an input whose configuration may not be read: keeping too much can be mended later.
UNKNOWN_INPUT = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}


def create_topics(
    runtime: Runtime,
    pipeline: Pipeline,
    inputs: Mapping[str, Topic],
    outputs: Mapping[str, WrittenTopic],
    names: list[str],
) -> None:
    """Creates the topics in `names`. Raises PipelineMistakes first if the pipeline could not run on them."""
    cluster = runtime.output_cluster
    input_config = cache(partial(_input_config, runtime))
    configs: dict[str, dict[str, str]] = {}
    for name, output in outputs.items():
        sources = [input_config(input_name) for input_name in output.inputs or inputs if name in names]
        # Nobody knows yet which topics a pattern will send to an output that they all share.
        is_open = bool(pipeline.input.pattern) and name in output.stated_as
        if name not in names:
            configs[name] = cluster.config(name) or {}
        elif (is_compacted := output.stated_compaction) is not None:
            configs[name] = _output_config(sources, is_compacted)
        else:
            configs[name] = _output_config(
                sources, not is_open and _suits_compaction(output.branches, sources)
            )
    compacted = [outputs[name].stated_as for name in configs if _has_policy(configs[name], "compact")]
    plan(pipeline, Services(compacted=set().union(*compacted)))

    for name in names:
        feeding = outputs[name].inputs if name in outputs and name not in outputs[name].stated_as else inputs
        _create_like(runtime, {source: inputs[source] for source in feeding}, name, configs.get(name, {}))
    runtime.retrier.retry(lambda: cluster.wait_until_known(dict.fromkeys(names, 1)))


def is_created_compacted(
    runtime: Runtime, pipeline: Pipeline, inputs: Mapping[str, Topic], branch: Branch
) -> bool:
    """For an output with a computed topic that does not state `compacted`."""
    sources = [_input_config(runtime, name) for name in inputs if branch.route.may_take(name)]
    return not pipeline.input.pattern and _suits_compaction([branch], sources)


def create_computed_topic(
    runtime: Runtime, inputs: Mapping[str, Topic], name: str, *, compacted: bool
) -> None:
    sources = [_input_config(runtime, source) for source in inputs]
    _create_like(runtime, inputs, name, _output_config(sources, compacted))
    runtime.output_cluster.wait_until_known({name: 1})


def _create_like(runtime: Runtime, inputs: Mapping[str, Topic], name: str, config: Mapping[str, str]) -> None:
    partitions = max((topic.partition_count for topic in inputs.values()), default=BROKERS_DEFAULT)
    replication = Replication.of(runtime.input_cluster, inputs)
    create_topic(runtime.output_cluster, name, partitions, config, replication)


def _input_config(runtime: Runtime, name: str) -> Mapping[str, str]:
    return runtime.input_cluster.config(name) or UNKNOWN_INPUT


def _suits_compaction(branches: Sequence[Branch], sources: Sequence[Mapping[str, str]]) -> bool:
    are_compacted = bool(sources) and all(_has_policy(source, "compact") for source in sources)
    return are_compacted and all(map(_key_follows_input_key, branches))


def _output_config(sources: Sequence[Mapping[str, str]], is_compacted: bool) -> dict[str, str]:
    sources = sources or [UNKNOWN_INPUT]
    are_compacted = all(_has_policy(source, "compact") for source in sources)
    all_expire = all(_has_policy(source_config, "delete") for source_config in sources)

    config = {"cleanup.policy": "delete"}
    if is_compacted:
        config["cleanup.policy"] = "compact,delete" if are_compacted and all_expire else "compact"
        config[MAX_COMPACTION_LAG] = str(MAX_COMPACTION_LAG_MS)
    for name, combine in (("retention.ms", max), ("retention.bytes", sum)):
        limits = [int(source_config.get(name, -1)) for source_config in sources]
        # Results keep their timestamps, so any limit would delete the old records of a compacted input.
        is_unlimited = min(limits) < 0 or not (all_expire or is_compacted)
        config[name] = str(-1 if is_unlimited else combine(limits))
    return config


def _key_follows_input_key(branch: Branch) -> bool:
    """Whether the output's key comes from the input's key alone.

    If not, compaction could keep only one of several records that the input keeps apart.
    """
    if any(operation.effects.multiplies for operation in branch.chain) or not branch.keeps_keys_together:
        return False
    if key := branch.key:
        return key.follows_key and "key" in key.metadata
    return branch.output.key == "keep"


def _has_policy(config: Mapping[str, str], policy: str) -> bool:
    return policy in config.get("cleanup.policy", "")
