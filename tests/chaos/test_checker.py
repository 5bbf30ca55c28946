"""Harms the true outputs of a worker in each way, and the checker must say how."""

import json
import re
from contextlib import closing
from dataclasses import replace

import pytest
from confluent_kafka import Message

from tests.chaos import job
from tests.chaos.checker import CANARY, Findings, check
from tests.chaos.erasures import Request
from tests.chaos.scenario import Scenario
from tests.servers.api import api
from tests.servers.workers import SECRET, Workers

SCENARIO = Scenario(explode=True, lookup=True, encryption=True, computed=True, wait=True, purge=True)
RECORDS = 1_500
# Of its two records, the first is published before its request, and the second is sent after that.
SUBJECT, FIRST, SECOND = job.person(5), 126, 4_703


class Copy:
    """Stands in for a cluster's client. A topic's name is its role."""

    def __init__(self, messages, receipt):
        self.messages = {name: list(each) for name, each in messages.items()}
        self.aborted, self.open, self.logs = {}, set(), []
        self.request = Request(SUBJECT, RECORDS, RECORDS, receipt)

    def stream(self, topic, isolation="read_committed"):
        return self.messages[topic] + (self.aborted.get(topic, []) if isolation != "read_committed" else [])

    def settle(self, topic, seconds):
        pass

    def has_open_transaction(self, topic):
        return topic in self.open

    def findings(self):
        topics = {name: name for name in self.messages}
        return replace(check(self, self, topics, SCENARIO, self.logs, [self.request]), records=0)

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
        self.messages[topic][place] = like(old, value=change(old.value()))


def like(message, **changes):
    parts = {name: getattr(message, name)() for name in ("key", "value", "partition", "offset")}
    return Message(**parts | changes)


@pytest.fixture(scope="module")
def found(kafka, tmp_path_factory):
    """Gives what the checker finds after some harm."""
    topics = {name: kafka.topic(name) for name in ("input", "all", "large", "letters")}
    for name in ("latest", "keys", "lots", "erasures", "people", "people_keys"):
        topics[name] = kafka.topic(name.replace("_", "-"), cleanup_policy="compact")

    def write(name, pairs):
        kafka.write(topics[name], ({"key": key, "value": value} for key, value in pairs))

    write("lots", map(job.row, range(5)))
    write("input", (job.event(number, SCENARIO) for number in range(RECORDS)))
    with api(job.site) as server, closing(Workers(kafka.address, tmp_path_factory.mktemp("job"))) as workers:
        workers.settings |= {"wrapping_secret": job.WRAPPING_SECRET, "connections__sites": server.url}
        pipeline = job.pipeline(workers, topics, SCENARIO)
        worker = workers.start("run", pipeline, "--create-topics")
        worker.until(lambda: kafka.committed(pipeline.stem, topics["input"]) == {0: RECORDS})
        write("erasures", [(SUBJECT, b"{}")])
        write("input", [job.event(SECOND, SCENARIO)])
        receipt = workers.start("purge", pipeline, "--yes", "--json", "--subject", SUBJECT).exits().stdout
        worker.stop()
    topics |= job.computed_topics(topics, kafka.admin.list_topics(timeout=30).topics)
    messages = {name: kafka.read(topic) for name, topic in topics.items()}

    def findings(harm):
        harm(copy := Copy(messages, receipt))
        return copy.findings()

    return findings


def test_the_checker_tells_each_kind_of_harm(found):
    # Records 14 and 1,011 have one key, and one part each.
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
    assert found(lambda copy: copy.messages["keys"].pop(0)).undecryptable > 100
    assert found(with_email(CANARY + b"14")) == replace(unreadable, leaked=1)
    assert found(aborting("letters", value=CANARY)) == Findings(leaked=1)
    assert found(aborting("all", key=CANARY)) == Findings(leaked=1)
    assert found(aborting("large", headers=[("pin", CANARY)])) == Findings(leaked=1)
    assert found(lambda copy: copy.logs.extend([job.WRAPPING_SECRET, SECRET])) == Findings(leaked=2)


def test_the_checker_follows_computed_topics_and_late_rows(found):
    def misroute(copy):
        copy.messages["era0-1"].append(copy.messages["era0-0"].pop(copy.place("era0-0", 20)))

    def not_wait(copy):
        for topic in ("all", "latest"):
            copy.change(topic, 14, lambda old: old.replace(b',"lot":{"label":"lot0"}', b""))

    assert found(misroute) == Findings(lost=1, doubled=1, torn=1)
    assert found(lambda copy: copy.messages.pop("era0-1")).lost > 100
    assert found(lambda copy: copy.aborted.update({"era0-1": [Message(value=CANARY)]})) == Findings(leaked=1)
    assert found(not_wait) == Findings(lost=2, doubled=2)


def test_the_checker_tests_purges_and_their_receipts(found):
    def keep_the_record(copy):
        people = copy.messages["people"]
        people[:] = [each for each in people if each.value() or not each.key().startswith(SUBJECT)]

    def keep_the_key(copy):
        assert copy.messages["people_keys"].pop().value()[0] == 2

    def destroy_anothers_key(copy):
        copy.messages["people_keys"].append(like(copy.messages["people_keys"][0], value=None))

    def bury_anothers_record(copy):
        copy.messages["people"].append(like(copy.messages["people"][0], value=None))

    def publish_again(copy):
        people = copy.messages["people"]
        people.append(like(people[copy.place("people", FIRST)], offset=10**6))

    def publish_after_the_request(copy):
        copy.request.committed = copy.request.begun = FIRST

    def delete_before_the_request(copy):
        copy.request.committed = copy.request.begun = SECOND + 1

    def with_receipt(change):
        def harm(copy):
            change(receipt := json.loads(copy.request.receipt))
            copy.request.receipt = json.dumps(receipt)

        return harm

    assert found(keep_the_record) == Findings(not_erased=1)
    assert found(keep_the_key) == Findings(not_erased=1)
    assert found(destroy_anothers_key) == Findings(undecryptable=2, lost=2)
    assert found(bury_anothers_record) == Findings(doubled=1)
    assert found(publish_again) == Findings(doubled=1, not_erased=1, false_receipts=1)
    assert found(publish_after_the_request) == Findings(doubled=1, not_erased=1)
    assert found(delete_before_the_request).lost > 0
    assert found(lambda copy: setattr(copy.request, "receipt", None)) == Findings(false_receipts=1)
    for change in (
        lambda receipt: receipt["subjects"][0].update(records=2),
        lambda receipt: receipt["subjects"][0].update(result="nothing found"),
        lambda receipt: receipt["subjects"][0].update(pseudonym="0" * 32),
        lambda receipt: receipt["topics"][0].update(records_matching=0),
        lambda receipt: receipt.update(request=SUBJECT.decode()),
    ):
        assert found(with_receipt(change)) == Findings(false_receipts=1)
