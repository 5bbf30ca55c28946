"""Creates the topics that a pipeline writes, so that they keep what their inputs keep."""

from collections.abc import Mapping

from worker.config.spec import Pipeline
from worker.delivery.runtime import Runtime
from worker.kafka.cluster import Topic
from worker.monitoring.logs import log
from worker.planning.plan import Branch
from worker.planning.planner import plan
from worker.planning.services import Services
from worker.records.errors import ServiceUnavailable

# Left at the broker's default, which is for ever, an erased record could outlive its tombstone indefinitely.
MAX_COMPACTION_LAG_MS = 24 * 60 * 60 * 1000
# For an input whose configuration may not be read: keeping too much can be mended later.
UNKNOWN_INPUT = {"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"}


def create_topics(
    runtime: Runtime, pipeline: Pipeline, inputs: Mapping[str, Topic], names: list[str]
) -> None:
    """Raises PipelineMistakes, and creates none, if the pipeline could not run on them."""
    cluster, partitions = runtime.output_cluster, max(each.partition_count for each in inputs.values())
    input_configs = {name: runtime.input_cluster.config(name) or UNKNOWN_INPUT for name in inputs}
    branches = plan(pipeline, Services()).branches
    configs: dict[str, dict[str, str]] = {}
    for name in {each.topic for each in pipeline.outputs}:
        own = [each for each in branches if each.output.topic == name]
        configs[name] = _output_config(own, input_configs) if name in names else cluster.config(name) or {}
    plan(
        pipeline,
        Services(compacted=frozenset(name for name in configs if _has_policy(configs[name], "compact"))),
    )

    for name in names:
        cluster.create(name, partitions, configs.get(name, {}))
        log.info("created a topic", topic=name, partitions=partitions, config=configs.get(name, {}))

    def check_known() -> None:
        if len(cluster.topics(names)) < len(names):
            raise ServiceUnavailable("the new topics have not reached every broker yet")

    runtime.waiter.retry(check_known)


def _output_config(branches: list[Branch], inputs: Mapping[str, Mapping[str, str]]) -> dict[str, str]:
    routed = [
        config for name, config in inputs.items() if any(each.route.may_take(name) for each in branches)
    ]
    sources = routed or list(inputs.values())
    are_compacted = all(_has_policy(each, "compact") for each in sources)
    stated = [each.output.compacted for each in branches if each.output.compacted is not None]
    is_compacted = stated[0] if stated else are_compacted and all(map(_key_follows_input_key, branches))
    all_expire = all(_has_policy(each, "delete") for each in sources)

    config = {"cleanup.policy": "delete"}
    if is_compacted:
        config["cleanup.policy"] = "compact,delete" if are_compacted and all_expire else "compact"
        config["max.compaction.lag.ms"] = str(MAX_COMPACTION_LAG_MS)
    for name, combine in (("retention.ms", max), ("retention.bytes", sum)):
        limits = [int(each.get(name, -1)) for each in sources]
        # Results keep their timestamps, so any limit would delete the old records of a compacted input.
        is_unlimited = min(limits) < 0 or not (all_expire or is_compacted)
        config[name] = str(-1 if is_unlimited else combine(limits))
    return config


def _key_follows_input_key(branch: Branch) -> bool:
    """If not, compaction could keep only one of several records that the input keeps apart."""
    if any(each.effects.multiplies for each in branch.chain):
        return False
    if key := branch.key:
        return not key.reads and key.metadata - {"topic"} == {"key"} and key.expression.deterministic
    return branch.output.key == "keep"


def _has_policy(config: Mapping[str, str], policy: str) -> bool:
    return policy in config.get("cleanup.policy", "")
