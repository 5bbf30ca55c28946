"""Plays a story on a real broker, with workers and a purge called as functions."""

import asyncio
import json
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, wait
from contextlib import closing
from functools import partial
from threading import Event
from typing import NamedTuple

from confluent_kafka import TopicPartition

from tests.jobs.erasure import checker
from tests.jobs.erasure.stories import SCOPE
from tests.jobs.support import OTHER_SECRET, expire
from tests.servers.api import api
from tests.servers.client import TIMEOUT, Kafka, unique
from tests.servers.workers import SECRET
from worker.config.settings import Settings
from worker.delivery.runtime import Runtime
from worker.jobs.purge.job import purge_history
from worker.jobs.run import run_worker
from worker.kafka.errors import CannotContinue
from worker.planning.loader import load_pipeline

WRAPPING_SECRET = "a-wrapping-secret-of-some-length-too"
# A purge that waits for a held batch gets it after this long. Either order must give a true receipt.
HELD_SECONDS = 4
AT_ONCE = 8  # A story spends most of its time waiting for the broker.
IN_A_PROCESS = 40


class Ending(NamedTuple):
    problems: list[str]  # Why the purge would exit 1.
    seen_before: set  # Of the erased people.
    seen_after: set
    others_lost: list  # The people who did not ask, and of whom less shows after the purge.


def play_all(stories, address, folder):
    """A job leaves Kafka clients behind until its process ends, so a process plays only some stories."""
    shares = [stories[at : at + IN_A_PROCESS] for at in range(0, len(stories), IN_A_PROCESS)]
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as processes:
        played = processes.map(partial(_play_share, address, folder), shares)
        return [ending for endings in played for ending in endings]


def _play_share(address, folder, stories):
    with ThreadPoolExecutor(AT_ONCE) as threads:
        return list(threads.map(partial(_play, Kafka(address), folder), stories))


def _play(kafka, folder, story):
    try:
        with closing(Stage(story, kafka, folder)) as stage, api(stage.answer) as server:
            stage.settings["connections"] = {"plans": server.url}
            return stage.play()
    except Exception as error:
        error.add_note(repr(story))
        raise


class Stage:
    def __init__(self, story, kafka, folder):
        self.story, self.kafka = story, kafka
        self.file = folder / f"{unique(f'story{story.seed}')}.yaml"
        self.list_file = self.file.with_suffix(".txt")
        self.list_file.write_text("\n")
        self.settings = {"hash_secret": SECRET, "wrapping_secret": WRAPPING_SECRET, "http_port": 0}
        self.into, self.listed = "who", []
        self._topics = []
        self._is_held, self._may_go = Event(), Event()
        self._may_go.set()
        self.source, self.letters = self._topic(story.partitions), self._topic()
        self.requests, self.keys = (self._topic(cleanup_policy="compact") for _ in range(2))
        self.targets = [
            self._topic(story.partitions, cleanup_policy="compact" if output.compacted else "delete")
            for output in story.outputs
        ]

    def close(self):
        self._may_go.set()
        self.kafka.delete(*self._topics)

    async def answer(self, request):
        """It holds one request at most, since a purge makes lookups too."""
        if not self._is_held.is_set():
            self._is_held.set()
            await asyncio.to_thread(self._may_go.wait)
        return {"price": 1}

    def play(self):
        story, mishaps = self.story, self.story.mishaps
        self._publish(story.messages())
        first_ends = self.kafka.ends(self.source)
        if "secret changes" in mishaps:
            self.settings |= {"hash_secret": OTHER_SECRET, "previous_hash_secrets": SECRET}
        if "pipeline renames the field" in mishaps:
            self.into = "client"
        field = story.new_name if "producer renames the field" in mishaps else "user_id"
        if mishaps & {"secret changes", "pipeline renames the field", "producer renames the field"}:
            self._publish(story.messages(field))
        if "input expires" in mishaps:
            for partition, end in (
                self.kafka.ends(self.source) if story.expires_whole else first_ends
            ).items():
                self.kafka.delete_before(TopicPartition(self.source, partition, end))
        before = self._sightings()
        if "batch is in flight" in mishaps:
            problems = self._purge_beside_a_batch()
        else:
            self._request()
            if story.runs_after_request:
                self._publish(story.messages(field))
                before = self._sightings()
            problems = self._purge()
        after = self._sightings()
        seen_before, seen_after = (
            set().union(*(seen[person] for person in story.erased)) for seen in (before, after)
        )
        others = [person for person in story.people if person not in story.erased]
        return Ending(problems, seen_before, seen_after, [p for p in others if before[p] - after[p]])

    def _topic(self, partitions=1, **config):
        self._topics.append(self.kafka.topic("story", partitions, **config))
        return self._topics[-1]

    def _pipeline(self):
        story = self.story
        values = {
            "value": {"value": self.listed or ["nobody"]},
            "topic": {"values_from": {"topic": self.requests}},
            "file": {"values_from": {"file": self.list_file.name}},
        }
        steps = [{"delete_record": {"field": story.field, **values[story.requests]}}]
        if "batch is in flight" in story.mishaps:
            lookup = {"connection": "plans", "path": "/{key}", "match": "plan", "into": "offer"}
            steps += [{"lookup": lookup | {"timeout_seconds": TIMEOUT}}]
        outputs = [
            output.spec(topic, self.keys, self.into)
            for output, topic in zip(story.outputs, self.targets, strict=True)
        ]
        spec = {"name": self.file.stem, "input": {"topic": self.source}, "steps": steps, "outputs": outputs}
        self.file.write_text(json.dumps(spec | {"dead_letter": {"topic": self.letters}}, indent=1))
        return load_pipeline(self.file)

    def _runtime(self, **changes):
        return Runtime(Settings(bootstrap_servers=self.kafka.address, **self.settings | changes))

    def _publish(self, messages):
        self.kafka.write(self.source, messages)
        run_worker(self._runtime(), self._pipeline(), create_topics=False, until_caught_up=True)

    def _request(self):
        self.listed = [person.id for person in self.story.erased]
        self.list_file.write_text("\n".join(self.listed) + "\n")
        self.kafka.write(self.requests, [{"key": id, "value": "{}"} for id in self.listed])

    def _purge(self):
        changes = {}
        if "secret is lost" in self.story.mishaps:
            changes = {"hash_secret": "a-third-secret-that-nobody-used", "previous_hash_secrets": None}
            if "batch is in flight" not in self.story.mishaps:
                expire(self.kafka, self.file.stem)  # The group has the secrets' fingerprints.
        try:
            receipt = purge_history(
                self._runtime(**changes), self._pipeline(), lambda topic: lambda done, total: None, act=True
            )
        except CannotContinue as refusal:
            return [str(refusal)]
        problems = [text for part in (*receipt.topics, *receipt.key_topics) for text in part.problems]
        assert receipt.has_problems == bool(problems)
        return problems

    def _purge_beside_a_batch(self):
        """The worker has read the list, and waits for its lookup, when the request and the purge come."""
        self._is_held.clear()
        self._may_go.clear()
        with ThreadPoolExecutor() as threads:
            try:
                worker = threads.submit(self._publish, self.story.messages())
                assert self._is_held.wait(2 * TIMEOUT), worker.done() and worker.exception()
                self._request()
                wait([purge := threads.submit(self._purge)], HELD_SECONDS)
            finally:
                self._may_go.set()
            worker.result()
            return purge.result()

    def _sightings(self):
        records = [
            record
            for output, topic in zip(self.story.outputs, self.targets, strict=True)
            for record in checker.live(self._read(topic), compacted=output.compacted)
        ]
        keys = checker.live_keys(self._read(self.keys), WRAPPING_SECRET)
        return {
            person: checker.sightings(records, person, (SECRET, OTHER_SECRET), keys, [SCOPE])
            for person in self.story.people
        }

    def _read(self, topic):
        self.kafka.settle(topic, TIMEOUT)
        return self.kafka.read(topic)
