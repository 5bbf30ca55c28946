"""`topic: {expression, matches}` on the real broker."""

import json

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient

from tests.servers.client import unique
from worker.config.settings import load_settings
from worker.delivery.runtime import Runtime
from worker.delivery.sinks import KafkaSink
from worker.jobs.computed_topics import LiveTopics
from worker.jobs.topics import check_topics
from worker.planning.loader import load_pipeline
from worker.records.errors import RecordError


@pytest.fixture
def prefix():
    return unique("routed")


def routed(prefix, expression, **keys):
    return {
        "topic": {"expression": f"concat('{prefix}.', {expression})", "matches": rf"{prefix}\.[a-z._]+"},
        **keys,
    }


def latest(kafka, topic):
    values = {message.key().decode(): message.value() for message in kafka.read(topic)}
    return sorted(key for key, value in values.items() if value)


def test_topics_are_created_and_a_bad_name_fails_its_record(kafka, workers, prefix):
    kafka.create(source := f"{prefix}.in", partitions=2)
    kinds = ["a", "b.c", "a", "SECRET", "in", "dead", "b_c"]
    kafka.write(source, [{"value": json.dumps({"kind": kind}), "partition": 1} for kind in kinds])
    output = routed(prefix, "kind", partition="keep")
    pipeline = workers.pipeline(source, output, dead_letter={"topic": f"{prefix}.dead"})
    worker = workers.catch_up(pipeline, "--create-topics")
    assert [message.partition() for message in kafka.read(f"{prefix}.a")] == [1, 1]
    assert kafka.records(f"{prefix}.b.c") == [{"kind": "b.c"}]
    assert [letter["error"] for letter in kafka.records(f"{prefix}.dead")] == ["INVALID_TOPIC"] * 4
    assert "SECRET" not in worker.stderr + str(kafka.values(f"{prefix}.dead"))
    report = workers.start("check", pipeline, "--connect").exits(0).stdout
    assert report.endswith(f": {prefix}.a, {prefix}.b.c\n")


def test_a_running_worker_follows_topics_that_others_make_and_replay_fills_them(kafka, workers, prefix):
    source, letters = kafka.topic(), kafka.topic()
    pipeline = workers.pipeline(source, routed(prefix, "kind"), dead_letter={"topic": letters})
    worker = workers.start("run", pipeline).ready()
    kafka.write(source, ['{"kind":"a"}'])
    worker.until(lambda: kafka.values(letters))
    kafka.create(f"{prefix}.a")
    kafka.create(f"{prefix}.table", cleanup_policy="compact")
    kafka.create(f"{prefix}.small", max_message_bytes=2000)
    small = [json.dumps({"kind": "small", "pad": unique("") * size}) for size in [100] * 20 + [300]]
    kafka.write(source, [{"key": "k", "value": '{"kind":"table"}'}, *small, '{"kind":"a","n":2}'])
    worker.until(lambda: kafka.values(f"{prefix}.a"))
    worker.stop()
    errors = [letter["error"] for letter in kafka.records(letters)]
    assert errors == ["UNKNOWN_TOPIC", "INVALID_TOPIC", "MESSAGE_TOO_LARGE"]
    assert len(kafka.values(f"{prefix}.small")) == 20

    assert "would stay behind" in workers.catch_up(pipeline, status=2).stderr
    kafka.delete(f"{prefix}.table")
    workers.start("replay", pipeline).process.wait(60)
    assert kafka.records(f"{prefix}.a") == [{"kind": "a", "n": 2}, {"kind": "a"}]


def test_compacted_topics_get_tombstones_and_a_purge_covers_them_all(kafka, workers, prefix):
    source, requests = kafka.topic(cleanup_policy="compact"), kafka.topic(cleanup_policy="compact")
    pipeline = workers.pipeline(
        source,
        routed(prefix, "left(_kafka.key, 1)", when="consent", unmatched="erase"),
        steps=[
            {"delete_record": {"field": "owner", "values_from": {"topic": requests}}},
            {"field_remover": {"remove": {"names": ["owner"]}}},
        ],
        key="keep",
        headers="drop",
    )

    def record(key, owner="someone", consent=True):
        return {"key": key, "value": json.dumps({"owner": owner, "consent": consent})}

    kept = [record("a1"), record("a2", "leaver"), record("b1", "leaver"), record("b2")]
    withdrawn = [record("b3"), record("b3", consent=False), record("b4", consent=False)]
    deleted = [record("a3"), {"key": "a3", "value": None}, {"key": "z1", "value": None}]
    kafka.write(source, kept + withdrawn + deleted)
    workers.catch_up(pipeline, "--create-topics")
    assert (latest(kafka, f"{prefix}.a"), latest(kafka, f"{prefix}.b")) == (["a1", "a2"], ["b1", "b2"])
    assert b"b4" not in [message.key() for message in kafka.read(f"{prefix}.b")]

    kafka.write(requests, [{"key": "leaver", "value": "{}"}])
    receipt = json.loads(workers.start("purge", pipeline, "--yes", "--json").exits(0).stdout)
    assert [topic["topic"] for topic in receipt["topics"]] == [f"{prefix}.a", f"{prefix}.b"]
    assert (latest(kafka, f"{prefix}.a"), latest(kafka, f"{prefix}.b")) == (["a1"], ["b2"])


def test_a_purge_says_what_it_cannot_erase_in_topics_named_by_the_value(kafka, workers, prefix):
    source, requests = kafka.topic(), kafka.topic(cleanup_policy="compact")
    steps = [
        {"delete_record": {"field": "owner", "values_from": {"topic": requests}}},
        {"field_adder": {"field": "name", "expression": "lower(kind)"}},
    ]
    pipeline = workers.pipeline(source, routed(prefix, "name", root="body"), steps=steps)
    records = [{"kind": kind, "owner": owner, "body": {"n": 1}} for kind, owner in ("Ax", "By")]
    kafka.write(source, [{"key": "k", "value": json.dumps(record)} for record in records])
    workers.catch_up(pipeline, "--create-topics")
    kafka.write(requests, [{"key": "y", "value": "{}"}])
    receipt = json.loads(workers.start("purge", pipeline, "--yes", "--json").exits(1).stdout)
    assert [(subject["records"], subject["result"]) for subject in receipt["subjects"]] == [(1, "not erased")]


def test_each_topic_has_subjects_of_its_own(kafka, workers, registry_url, prefix):
    source = kafka.topic()
    kafka.write(source, ["a", "b"])
    key = {"expression": "named_struct('line', value)"}
    output = routed(prefix, "value", format="avro", key=key, tombstones="none")
    workers.settings["schema_registry_url"] = registry_url
    pipeline = workers.pipeline({"topic": source, "format": "text"}, output)
    workers.catch_up(pipeline, "--create-topics")
    registry = SchemaRegistryClient({"url": registry_url})
    subjects = sorted(subject for subject in registry.get_subjects() if prefix in subject)
    assert subjects == [f"{prefix}.{name}-{part}" for name in "ab" for part in ("key", "value")]
    [message] = kafka.read(f"{prefix}.b")
    assert int.from_bytes(message.value()[1:5]) == registry.get_latest_version(f"{prefix}.b-value").schema_id
    shown = workers.start("preview", pipeline, "--from-topic", 1, "--json").exits(0).stdout
    assert json.loads(shown) == {"topic": f"{prefix}.b", "key": {"line": "b"}, "value": {"value": "b"}}

    registry.set_compatibility(f"{prefix}.b-value", "BACKWARD")
    changed = [{"field_replacer": {"field": "value", "expression": "length(_value)"}}]
    output = routed(prefix, "_input.value", format="avro", key="drop", headers="drop")
    pipeline = workers.pipeline({"topic": source, "format": "text"}, output, steps=changed)
    assert f"{prefix}." in workers.start("check", pipeline, "--connect").exits(1).stderr


def test_the_limit_counts_the_topics_that_others_have_made(kafka, workers, prefix):
    pipeline = load_pipeline(workers.pipeline(kafka.topic(), routed(prefix, "kind")))
    runtime = Runtime(load_settings(bootstrap_servers=workers.settings["bootstrap_servers"]))
    kafka.create(f"{prefix}.a")
    topics = LiveTopics(runtime, pipeline, check_topics(runtime, pipeline), create=True, most_topics=3)
    topics.serve(KafkaSink(runtime, runtime.output_cluster, {}), on_change=lambda: None)
    kafka.create(f"{prefix}.b")
    output = pipeline.outputs[0].topic
    topics.admit(output, f"{prefix}.c")
    with pytest.raises(RecordError, match="LIMIT_EXCEEDED"):
        topics.admit(output, f"{prefix}.d")
    topics.admit(output, f"{prefix}.b")
    assert topics.usable[output] == {f"{prefix}.{name}" for name in "abc"}


@pytest.mark.slow
def test_a_topic_that_is_deleted_under_a_worker_is_made_again(kafka, workers, prefix):
    source = kafka.topic()
    worker = workers.start("run", workers.pipeline(source, routed(prefix, "kind")), "--create-topics").ready()
    kafka.write(source, ['{"kind":"a"}'])
    worker.until(lambda: worker.metric("tailrace_records_produced_total"))
    kafka.delete(f"{prefix}.a")
    kafka.write(source, ['{"kind":"a","n":2}'])
    worker.until(lambda: worker.metric("tailrace_records_produced_total") == 2)
    assert kafka.records(f"{prefix}.a") == [{"kind": "a", "n": 2}]
