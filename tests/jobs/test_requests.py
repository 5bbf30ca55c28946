"""One person's request, on a real broker: a purge of that subject alone, in several pipelines."""

import json

import pytest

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
