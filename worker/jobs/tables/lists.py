"""Opens and follows the erasure lists of `values_from`. No batch is processed on a list that is behind."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from worker.delivery.follower import CATCH_UP_SECONDS
from worker.delivery.runtime import Runtime
from worker.jobs.open_transactions import wait_for_open_transactions
from worker.jobs.tables.files import FileFollower
from worker.jobs.tables.topics import TopicLoader
from worker.kafka.cluster import Topic
from worker.monitoring.logs import log
from worker.records.errors import ServiceRefused, ServiceUnavailable
from worker.schemas.registry import Registry
from worker.tables.layout import TableError
from worker.tables.lists import FileList, ListSource, ListTable, TopicList

# Keeps a list up to date until the event is set.
Follow: TypeAlias = Callable[[threading.Event], None] | None


def open_list(
    runtime: Runtime, group: str, source: ListSource, registry: Registry, *, is_live: bool
) -> tuple[ListTable, Follow]:
    """Opens an erasure list.

    A live one is waited for if it cannot be read; any other is read once, or raises.
    """

    def load() -> tuple[ListTable, Follow]:
        if source.file:
            return _open_file(runtime, source, source.file, is_live)
        return _open_topic(runtime, group, TopicList(source, registry), is_live)

    def patiently() -> tuple[ListTable, Follow]:
        try:
            return load()
        except (TableError, _NoTopic) as error:
            raise ServiceUnavailable(str(error)) from None

    return runtime.retrier.wait_for(patiently) if is_live else runtime.retrier.retry(load)


class _NoTopic(ServiceRefused):
    """A list's topic does not exist, but may yet be created."""


def _open_file(runtime: Runtime, source: ListSource, file: Path, is_live: bool) -> tuple[ListTable, Follow]:
    follower, table = FileFollower(file), FileList(source, file, runtime.retrier.check)
    log.info("table loaded", table=table.name, rows=table.size())
    for doubt in table.doubts():
        log.warning(doubt)
    if not is_live:
        return table, None

    def check() -> None:
        if not follower.is_current() or table.stale:
            raise ServiceUnavailable(follower.problem or f"{file} has changed, and is not read yet")

    table.catch_up = lambda: runtime.retrier.retry(check, CATCH_UP_SECONDS, interval=0.05)
    return table, lambda closed: follower.follow(table, closed)


def _open_topic(runtime: Runtime, group: str, table: TopicList, is_live: bool) -> tuple[ListTable, Follow]:
    topic = _existing(runtime, table.name)
    _check_retention(runtime, topic)
    if not is_live:
        wait_for_open_transactions(runtime.input_cluster, runtime.retrier, topic.partitions)
    loader = TopicLoader(runtime, group, table.name, table)
    if not is_live:
        loader.close()
        if table.why_unreadable:
            raise ServiceRefused(table.why_unreadable)
        return table, None
    table.catch_up = loader.catch_up
    return table, loader.follow


def _existing(runtime: Runtime, name: str) -> Topic:
    if not (topic := runtime.input_cluster.topics([name]).get(name)):
        raise _NoTopic(f"topic {name} of values_from does not exist; create it, or correct its name")
    return topic


def _check_retention(runtime: Runtime, topic: Topic) -> None:
    """Refuses a list with expired requests, whose subjects would pass, or warns that they will expire."""
    config = runtime.input_cluster.config(topic.name)
    if not config or "delete" not in config["cleanup.policy"]:
        return
    cure = "set cleanup.policy=compact on it"
    if any(runtime.input_cluster.beginnings(topic.partitions).values()):
        if not runtime.settings.accept_data_loss:
            raise ServiceRefused(
                f"topic {topic.name} of values_from has lost its oldest messages; {cure} and send them "
                "again, or go on without them with TAILRACE_ACCEPT_DATA_LOSS=true"
            )
    elif any(config.get(name, "-1") != "-1" for name in ("retention.ms", "retention.bytes")):
        log.warning(f"retention will delete the values of values_from; {cure}", topic=topic.name)
