"""A purge says `erased` or `nothing found` only of a subject that no live record shows."""

import hashlib
import json
import time

import pytest
from confluent_kafka import TopicPartition

from tests.jobs.support import HASHING, OTHER_SECRET, expire
from tests.jobs.test_erasure import ROTATED
from tests.jobs.test_purge_blind import Published
from tests.offline import SECRET, batch, engine
from tests.servers.client import unique
from worker.config.settings import Settings
from worker.jobs.purge.readable import ReadableSubjects
from worker.sql.digest import keyed_digest

ANN = "ann@example.org"
pseudonym = keyed_digest(SECRET)


@pytest.mark.parametrize(
    ("subject", "message", "place"),
    [
        (ANN, {"key": ANN}, "_kafka.key"),
        (ANN, {"key": json.dumps({"email": ANN})}, "_kafka.key"),
        (ANN, {"key": f"user:{pseudonym(ANN)}"}, "_kafka.key"),
        (ANN, {"headers": [("to", b"Ann <Ann@Example.org>")]}, "_kafka.headers.to"),
        (ANN, {"value": {"a": [{"b": f"wrote to {ANN}."}]}}, "a.b"),
        (ANN, {"value": {"votes": {ANN: 1}}}, "votes.*"),
        (ANN, {"value": {"avatar": hashlib.md5(ANN.encode()).hexdigest()}}, "avatar"),
        (ANN, {"value": f"not JSON: {ANN}"}, "the value"),
        (ANN, {"key": f"jo{ANN}", "value": {"name": "ann"}}, None),
        ("7", {"key": "customer-7"}, "_kafka.key"),
        ("7", {"key": (7).to_bytes(8)}, "_kafka.key"),
        ("7", {"value": {"id": 7.0}}, "id"),
        ("7", {"key": "70", "value": {"n": 7.5, "version": "1.7.2"}}, None),
        ("1004", {"value": {"url": "/customers/1004"}}, "url"),
        ("1004", {"value": {"ID": {"scale": 0, "value": "A+w="}}}, "ID"),
        ("1004", {"key": {"ID": {"scale": 0, "value": "A+w="}}}, "_kafka.key"),
        ("1004", {"value": {"ID": {"scale": 0, "value": "A+0="}}}, None),
        (ANN, {"headers": [("link", b"/confirm?to=ann%40example.org")]}, "_kafka.headers.link"),
        ("Zoë", {"key": '{"name":"Zo\\u00eb"}'}, "_kafka.key"),
        ("2024-03-01", {"key": "19783"}, "_kafka.key"),
    ],
)
def test_the_places_that_show_a_subject(subject, message, place):
    built = engine({"steps": [{"delete_record": {"field": "id", "value": subject}}]})
    readable = ReadableSubjects(Settings(hash_secret=SECRET.decode()), built, {"out"})
    records = batch([message.get("value", {})], [message.get("key")], [message.get("headers")])
    assert readable.places(records, 0) == ({subject: {place}} if place else {})


class Story:
    """One pipeline's topics, through its versions."""

    def __init__(self, kafka, workers, **config):
        self.kafka, self.workers, self.name = kafka, workers, unique("pipeline")
        self.source, self.target = kafka.topic(), kafka.topic(**config)
        self.keys = kafka.topic(cleanup_policy="compact")
        workers.settings["wrapping_secret"] = OTHER_SECRET

    def pipeline(self, steps, key="drop", headers="drop"):
        stated = {"name": self.name, "steps": steps, "key": key, "headers": headers}
        return self.workers.pipeline(self.source, self.target, **stated)

    def publish(self, pipeline, *records, **settings):
        messages = [record if "value" in record else {"value": record} for record in records]
        self.kafka.write(self.source, [sent | {"value": json.dumps(sent["value"])} for sent in messages])
        self.workers.catch_up(pipeline, **settings)

    def lose_input(self):
        self.kafka.delete_before(TopicPartition(self.source, 0, self.kafka.ends(self.source)[0]))

    def purge(self, pipeline, *flags, status, **settings):
        purge = self.workers.start("purge", pipeline, "--json", *flags, **settings).exits(status)
        self.receipt = json.loads(purge.stdout)
        self.topic = self.receipt["topics"][0]
        return [subject["result"] for subject in self.receipt["subjects"]]

    def encryptor(self, subject, *fields):
        return {"field_encryptor": {"fields": fields, "subject": subject, "keys": self.keys}}


def rule(field, *values):
    return {"delete_record": {"field": field, "value": values}}


def hashed(field, into):
    return {"field_mapper": {"fields": [field], "into": into, "hash": "keyed"}}


def test_a_destroyed_key_erases_only_those_whom_no_key_or_header_shows(kafka, workers):
    story = Story(kafka, workers)
    encryptor, kept = story.encryptor("email", "name", "email"), {"key": "keep", "headers": "keep"}
    ann = {"key": ANN, "headers": [("to", ANN)], "value": {"email": ANN, "name": "Ann"}}
    story.publish(story.pipeline([encryptor], **kept), ann, {"email": "bob"}, {"email": "cy"})

    pipeline = story.pipeline([rule("email", ANN, "bob"), encryptor], **kept)
    assert story.purge(pipeline, "--yes", status=1) == ["not erased", "awaiting compaction"]
    assert story.topic["subjects_shown_in"] == ["_kafka.headers.to", "_kafka.key"]
    assert story.receipt["key_topics"][0]["keys_destroyed"] == 2
    assert ANN not in json.dumps(story.receipt)

    pipeline = story.pipeline([rule("email", "bob", "cy"), encryptor], **kept)
    assert story.purge(pipeline, status=0) == ["awaiting compaction", "to be erased"]


def test_a_key_that_a_pseudonym_chose_is_destroyed_under_every_secret(kafka, workers):
    story = Story(kafka, workers)
    replacer = {"field_replacer": {"field": "id", "expression": "pseudonym(_value)"}}
    steps = [replacer, story.encryptor("id", "id", "name")]
    story.publish(story.pipeline(steps), {"id": 7, "name": "Ann"}, {"id": 8, "name": "Bob"})
    story.publish(story.pipeline(steps), {"id": 7, "name": "Ann"}, **ROTATED)
    story.lose_input()
    pipeline = story.pipeline([rule("id", 7), *steps])
    assert story.purge(pipeline, "--yes", status=0, **ROTATED) == ["awaiting compaction"]
    assert (story.receipt["key_topics"][0]["keys_destroyed"], story.topic["records_encrypted"]) == (2, 2)


KEEP_NAME = {"field_remover": {"keep": {"names": ["who", "name"]}}}


@pytest.mark.parametrize(
    ("steps", "result"),
    [([], "not erased"), ([hashed("user_id", "who"), KEEP_NAME], "unknown")],
    ids=["published", "left out"],
)
def test_a_record_whose_field_the_producer_renamed_is_not_taken_for_clean(kafka, workers, steps, result):
    story = Story(kafka, workers, cleanup_policy="compact")
    story.publish(story.pipeline(steps, key="keep"), {"key": "1", "value": {"user_id": "c-1", "name": "Ann"}})
    # A worker fails such a record today, so this is what an earlier release made of it.
    renamed, now = {"userId": "c-1", "name": "Ann"}, int(time.time() * 1000)
    for topic, value in ((story.source, renamed), (story.target, {"name": "Ann"} if steps else renamed)):
        kafka.write(topic, [{"key": "2", "value": json.dumps(value), "timestamp": now}])
    pipeline = story.pipeline([rule("user_id", "c-1"), *steps], key="keep")
    assert story.purge(pipeline, "--yes", status=1) == [result]
    assert story.topic["subjects_shown_in"] == ([] if steps else ["userId"])
    assert (story.topic["keys_erased"], story.topic["records_not_judged"]) == (1, 1)


@pytest.mark.parametrize("steps", [[], [KEEP_NAME]], ids=["published", "left out"])
def test_an_input_record_without_the_rule_s_field_clears_no_record_that_shows_the_subject(
    kafka, workers, steps
):
    story = Story(kafka, workers, cleanup_policy="compact")
    values = [{"user_id": "c-2", "name": "a friend of c-1"}, {"uid": "c-1", "name": "c-1"}, {"uid": "c-3"}]
    pipeline = story.pipeline([rule("user_id", "c-1"), *steps], key="keep")
    now = int(time.time() * 1000)
    messages = [{"key": str(n), "value": value, "timestamp": now + n} for n, value in enumerate(values)]
    story.publish(pipeline, *messages)
    assert story.purge(pipeline, "--yes", status=1) == ["not erased"]
    assert story.topic["records_not_judged"] == 1

    pipeline = story.pipeline([rule("uid", "c-1"), rule("user_id", "c-1"), *steps], key="keep")
    assert story.purge(pipeline, "--yes", status=0) == ["awaiting compaction"]


def test_a_digest_is_found_where_earlier_steps_have_put_it(kafka, workers):
    story = Story(kafka, workers)
    story.publish(story.pipeline([hashed("id", "who")]), {"id": "ann"})
    story.publish(story.pipeline([hashed("id", "client")]), {"id": "bob"})
    pipeline = story.pipeline([rule("id", "ann"), hashed("id", "client")])
    assert story.purge(pipeline, status=1) == ["not erased"]
    assert story.topic["subjects_shown_in"] == ["who"]

    story.publish(story.pipeline([]), {"id": "bob"}, {"id": "cy", "friend": "ann"})
    assert story.purge(story.pipeline([rule("id", "ann")]), status=1) == ["not erased"]
    assert (story.topic["subjects_shown_in"], story.topic["records_not_judged"]) == (["who"], 1)


def test_a_digest_clears_no_record_if_it_may_be_of_an_array(kafka, workers):
    story = Story(kafka, workers)
    story.publish(story.pipeline([hashed("ids", "who")]), {"ids": ["ann", "bob"]}, {"ids": "cy"})
    pipeline = story.pipeline([rule("ids", "ann"), hashed("ids", "who")])
    assert story.purge(pipeline, status=1) == ["unknown"]
    assert "was hashed as a whole array" in story.topic["problems"][0]
    story.lose_input()
    assert story.purge(pipeline, status=1) == ["unknown"]
    assert "was hashed as a whole array" in story.topic["problems"][0]
    expire(kafka, story.name)
    assert story.purge(pipeline, status=1) == ["unknown"]
    assert "may have been hashed as a whole array" in story.topic["problems"][-1]


def test_without_a_fingerprint_or_the_input_only_a_match_proves_the_secret(kafka, workers):
    published = Published(kafka, workers, **HASHING)
    expire(kafka, published.group)
    published.lose_input()
    assert "another secret" in published.purge(hash_secret=OTHER_SECRET).exits(1).stdout
    assert "1 key tombstoned" in published.purge().exits(0).stdout
    assert "nothing found" in published.purge({"field": "id", "value": "z"}).exits(0).stdout


def test_the_output_of_a_deleted_input_topic_is_searched(kafka, workers):
    db = unique("db")
    for table in ("ann", "bob"):
        source = kafka.create(f"{db}.{table}", cleanup_policy="compact")
        kafka.write(source, [{"key": "k", "value": json.dumps({"id": table})}])
    parts = {"pattern": rf"{db}\.(?<table>.+)"}, f"clean-{db}.{{table}}"
    workers.catch_up(file := workers.pipeline(*parts), "--create-topics")
    workers.pipeline(*parts, name=file.stem, steps=[rule("id", "ann")], key="keep", headers="keep")
    kafka.delete(f"{db}.ann")
    assert f"the input of clean-{db}.ann is gone" in workers.start("purge", file, "--yes").exits(1).stdout
    kafka.create(f"{db}.ann")
    assert "1 key tombstoned" in workers.start("purge", file, "--yes").exits(0).stdout
