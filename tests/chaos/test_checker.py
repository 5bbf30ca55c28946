"""Harms the true outputs of a worker in each way, and the checker must say how."""

import re
from contextlib import closing
from dataclasses import replace

import pytest
from confluent_kafka import Message

from tests.chaos import job
from tests.chaos.checker import CANARY, Findings, check
from tests.chaos.scenario import Scenario
from tests.servers.api import api
from tests.servers.workers import SECRET, Workers

SCENARIO = Scenario(explode=True, lookup=True, encryption=True)
RECORDS = 1_500


class Copy:
    """Stands in for a cluster's client. A topic's name is its role."""

    def __init__(self, messages):
        self.messages = {name: list(each) for name, each in messages.items()}
        self.aborted, self.open, self.logs = {}, set(), []

    def stream(self, topic, isolation="read_committed"):
        return self.messages[topic] + (self.aborted.get(topic, []) if isolation != "read_committed" else [])

    def settle(self, topic, seconds):
        pass

    def has_open_transaction(self, topic):
        return topic in self.open

    def findings(self):
        return replace(
            check(self, self, {name: name for name in self.messages}, SCENARIO, self.logs), records=0
        )

    def place(self, topic, number):
        """Of the one result of this record."""
        [place] = [
            place
            for place, message in enumerate(self.messages[topic])
            if (message.value() or b"").startswith(b'{"n":%d,' % number)
        ]
        return place

    def change(self, topic, number, change):
        old = self.messages[topic][place := self.place(topic, number)]
        self.messages[topic][place] = Message(key=old.key(), value=change(old.value()))


@pytest.fixture(scope="module")
def true_messages(kafka, tmp_path_factory):
    topics = {name: kafka.topic(name) for name in ("input", "all", "large", "letters")}
    topics |= {name: kafka.topic(name, cleanup_policy="compact") for name in ("latest", "keys")}
    events = (job.event(number, SCENARIO) for number in range(RECORDS))
    kafka.write(topics["input"], ({"key": key, "value": value} for key, value in events))
    with api(job.site) as server, closing(Workers(kafka.address, tmp_path_factory.mktemp("job"))) as workers:
        pipeline = job.pipeline(workers, topics, SCENARIO)
        workers.catch_up(pipeline, wrapping_secret=job.WRAPPING_SECRET, connections__sites=server.url)
    return {name: kafka.read(topic) for name, topic in topics.items()}


def test_the_checker_tells_each_kind_of_harm(true_messages):
    # Records 14 and 1,011 have one key, and one part each.
    def found(harm):
        harm(copy := Copy(true_messages))
        return copy.findings()

    def lose(copy, topics=("all", "latest")):
        for topic in topics:
            del copy.messages[topic][copy.place(topic, 14)]

    def double(copy):
        for topic in ("all", "latest"):
            copy.messages[topic].append(copy.messages[topic][copy.place(topic, 14)])

    def reorder(copy):
        copy.messages["all"].append(copy.messages["all"].pop(copy.place("all", 14)))

    def lose_tombstone(copy):
        latest = copy.messages["latest"]
        del latest[[message.value() for message in latest].index(None)]

    def with_email(text):
        return lambda copy: copy.change("all", 14, lambda old: re.sub(rb'(?<="email":")[^"]*', text, old))

    def with_anothers_key(copy):
        copy.change("all", 14, lambda old: old.replace(b'"user":0', b'"user":1'))

    def aborting(topic, **message):
        return lambda copy: copy.aborted.update({topic: [Message(**message)]})

    unreadable = Findings(undecryptable=1, lost=1, torn=1)
    assert found(lambda copy: None) == Findings()
    assert found(lose) == Findings(lost=2)
    assert found(lambda copy: lose(copy, ["all"])) == Findings(lost=1, torn=1)
    assert found(lose_tombstone).lost == 1
    assert found(lambda copy: copy.messages["letters"].pop()) == Findings(lost=1)
    assert found(double) == Findings(doubled=2)
    assert found(reorder) == Findings(out_of_order=2)
    assert found(lambda copy: copy.open.add("keys")) == Findings(open_transactions=1)
    assert found(with_email(lambda match: match[0][:-8] + b"AAAAAAAA")) == unreadable
    assert found(with_anothers_key) == unreadable
    assert found(lambda copy: copy.messages["keys"].pop()).undecryptable > 100
    assert found(with_email(CANARY + b"14")) == replace(unreadable, leaked=1)
    assert found(aborting("letters", value=CANARY)) == Findings(leaked=1)
    assert found(aborting("all", key=CANARY)) == Findings(leaked=1)
    assert found(aborting("large", headers=[("pin", CANARY)])) == Findings(leaked=1)
    assert found(lambda copy: copy.logs.extend([job.WRAPPING_SECRET, SECRET])) == Findings(leaked=2)
