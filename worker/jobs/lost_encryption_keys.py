"""Notices that a topic of encryption keys was recreated, by keeping its id in the group's commits."""

from worker.config.spec import Pipeline
from worker.delivery.encryption_keys import checked_key_topic, cluster_of
from worker.delivery.runtime import Runtime
from worker.jobs.fingerprints import stored
from worker.kafka.errors import CannotContinue
from worker.kafka.offsets import Commits
from worker.monitoring.logs import log

# In a commit's metadata, a key topic's id is stored under this prefix and the topic's name.
PREFIX = "key_topic_id."


def key_topic_ids(runtime: Runtime, pipeline: Pipeline) -> dict[str, str]:
    """The entries that a commit's metadata gets for the pipeline's key topics."""
    topics = [checked_key_topic(cluster_of(runtime, use), use.topic) for use in sorted(pipeline.key_uses)]
    return {PREFIX + topic.name: topic.id for topic in topics if topic.id}


def check_key_topic_ids(runtime: Runtime, pipeline: Pipeline, commits: Commits) -> None:
    """Raises CannotContinue if the commits were made with a key topic that has been deleted since."""
    for entry, topic_id in key_topic_ids(runtime, pipeline).items():
        # One commit with today's id is enough, since an idle partition keeps its old commit.
        if (known := stored(commits, entry)) and topic_id not in known:
            loss = f"the key topic {entry.removeprefix(PREFIX)} was deleted and made again"
            if not runtime.settings.accept_data_loss:
                raise CannotContinue(
                    f"{loss}, so what was encrypted before cannot be decrypted. Restore its messages if "
                    "you have a copy. To go on, run with --accept-data-loss or "
                    "TAILRACE_ACCEPT_DATA_LOSS=true until a record has been committed"
                )
            log.warning("data loss accepted", loss=loss)
