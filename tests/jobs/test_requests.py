"""One person's request, on a real broker: an export, and a purge of that subject alone."""

import json

import pytest
from confluent_kafka import TopicPartition

from tests.jobs.support import HASHING, OTHER_SECRET
from tests.offline import batch, load, sent
from tests.servers.client import unique
from worker.engine.engine import Engine
from worker.operations.declaration import Subject
from worker.planning.services import Services

PEOPLE = ["ann", "bob", "cat"]


class Company:
    """One pipeline publishes a compacted directory under digests, and another encrypted events."""

    def __init__(self, kafka, workers):
        self.kafka, self.workers = kafka, workers
        workers.settings["wrapping_secret"] = OTHER_SECRET
        self.source, self.events, self.keys = kafka.topic(), kafka.topic(), unique("keys")
        self.directory = kafka.topic(cleanup_policy="compact")
        (workers.folder / "ids.txt").write_text("\n")
        rule = {"delete_record": {"field": "id", "values_from": {"file": "ids.txt"}}}
        encrypt = {"field_encryptor": {"fields": ["id", "name"], "subject": "id", "keys": self.keys}}
        self.pipelines = [
            workers.pipeline(self.source, self.directory, **HASHING | {"steps": [rule, *HASHING["steps"]]}),
            workers.pipeline(self.source, self.events, steps=[rule, encrypt], key="drop", headers="drop"),
        ]
        kafka.write(
            self.source, [{"key": id, "value": json.dumps({"id": id, "name": id.title()})} for id in PEOPLE]
        )
        for worker in [
            workers.start("run", file, "--until-caught-up", "--create-topics") for file in self.pipelines
        ]:
            worker.exits(0)
        (workers.folder / "ids.txt").write_text("ann\nbob\n")


def test_a_purge_of_one_subject_leaves_the_other_listed_ones_out_of_all_pipelines_and_receipts(
    kafka, workers
):
    company = Company(kafka, workers)
    unlisted = workers.start("purge", company.pipelines[0], "--subject", "cat", "--yes")
    assert "no delete_record step lists that subject" in unlisted.exits(2).stderr

    ruleless = workers.pipeline(company.source, company.events)
    purge = workers.start("purge", ruleless, *company.pipelines, "--subject", "ann", "--yes", "--json").exits(
        2
    )
    assert [line["pipeline"] for line in purge.logs("no delete_record")] == [ruleless.stem]
    directory, events = map(json.loads, purge.stdout.splitlines())
    assert directory["subjects"] == events["subjects"]
    assert [(found["records"], found["result"]) for found in events["subjects"]] == [
        (1, "awaiting compaction")
    ]
    assert (directory["topics"][0]["keys_erased"], events["key_topics"][0]["keys_destroyed"]) == (1, 1)

    rest = workers.start("purge", *company.pipelines).exits(0).stdout
    assert "1 key would be tombstoned" in rest
    assert "1 would be destroyed" in rest


def exported(workers, pipeline, *flags, status=0, **settings):
    export = workers.start("export", pipeline, "--subject", *flags, **settings).exits(status)
    return [json.loads(line) for line in export.stdout.splitlines()], export.stderr


def test_an_export_finds_a_person_by_a_digest_or_a_key_and_decrypts_until_the_purge(kafka, workers):
    company = Company(kafka, workers)
    directory, events = company.pipelines
    [line], _ = exported(workers, directory, "cat")  # No list has this person.
    stored = kafka.read(company.directory)[2]
    assert line == {
        "topic": company.directory,
        "partition": 0,
        "offset": stored.offset(),
        "timestamp": stored.timestamp()[1],
        "key": stored.key().decode(),
        "headers": {},
        "value": json.loads(stored.value()),
    }
    kafka.delete_before(TopicPartition(company.source, 0, 2))
    assert [line["value"] for line in exported(workers, events, "bob")[0]] == [{"id": "bob", "name": "Bob"}]

    # Without the secret, nothing shows whose these records are.
    lines, log = exported(workers, events, "cat", status=1, wrapping_secret=None)
    assert (lines, "3 of its records could not be judged" in log) == ([], True)

    workers.start("purge", events, "--subject", "bob", "--yes").exits(0)
    assert [line["value"] for line in exported(workers, events, "bob")[0]] == [{"id": None, "name": None}]


def test_an_export_covers_every_output_and_keeps_another_persons_fields_encrypted(kafka, workers):
    workers.settings["wrapping_secret"] = OTHER_SECRET
    source, sealed, archive, keys = kafka.topic(), kafka.topic(), kafka.topic(), unique("keys")
    sale = {"buyer": "ann", "seller": "bob", "card": 1, "iban": 2}
    kafka.write(source, [json.dumps(record) for record in (sale, sale | {"buyer": "cat"})])
    encrypt = [
        {"field_encryptor": {"fields": [field], "subject": subject, "keys": keys}}
        for field, subject in (("card", "buyer"), ("iban", "seller"))
    ]
    rule = {"delete_record": {"field": "buyer", "value": "zoe"}}

    def pipeline(*steps):
        return workers.pipeline(
            source, {"topic": sealed, "steps": steps}, archive, name=source, key="drop", headers="drop"
        )

    workers.catch_up(pipeline(*encrypt), "--create-topics")
    [alone], log = exported(workers, pipeline(*encrypt), "ann", status=1)
    assert alone["value"] == sale | {"iban": kafka.records(sealed)[0]["iban"]}
    assert f"{archive} lies below no rule" in log
    for steps, flags in ((encrypt, ["--field", "buyer"]), ([rule, *encrypt], [])):
        lines, _ = exported(workers, pipeline(*steps), "ann", *flags)
        assert {line["topic"]: line["value"] for line in lines} == {sealed: alone["value"], archive: sale}
    assert "--field" in exported(workers, pipeline(), "ann", status=2)[1]


@pytest.mark.parametrize(
    ("rule", "subject", "deleted"),
    [
        ({"field": "id", "value": [7, 8]}, "7", [7, "7"]),
        ({"field": "id", "value": [7, 8]}, "9", []),
        ({"field": "id", "value": ["7", "x"], "exact_match": False}, "x", ["axe"]),
        ({"condition": "true"}, "7", []),
    ],
)
def test_a_rule_matches_the_subject_only_if_it_lists_it(rule, subject, deleted):
    ids = [7, "7", 8, 9, "axe"]
    pipeline = load({"steps": [{"delete_record": rule}]}).for_subject(Subject(subject))
    outcome = Engine(pipeline, Services()).process(batch([{"id": id} for id in ids]))
    assert [json.loads(value)["id"] for _, value in sent(outcome)["out"]] == [
        id for id in ids if id not in deleted
    ]
