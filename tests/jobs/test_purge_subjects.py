"""Whose a record is, as a purge sees it, without a broker."""

from types import SimpleNamespace

import pytest

from tests.offline import batch, engine, sent
from worker.config.settings import Settings
from worker.encryption.keys import ThrowawayKeys
from worker.engine.scope import MessageScope
from worker.jobs.purge.encryption import EncryptedRecords
from worker.jobs.purge.input_index import RuleResult
from worker.jobs.purge.subjects import SubjectResults
from worker.planning.output_delete_rules import delete_rules, listed_in_input
from worker.planning.subjects import erased_subjects

ENCRYPT = {"field_encryptor": {"fields": ["name"], "subject": "id", "keys": "keys"}}


def rule(*values):
    return {"delete_record": {"field": "id", "value": values}}


@pytest.mark.parametrize(
    ("steps", "record"),
    [
        ([], {"id": "ann"}),
        ([{"field_renamer": {"no": "id"}}], {"no": "ann"}),
        ([{"field_replacer": {"field": "id", "expression": "lower(id)"}}], {"id": "ANN"}),
        ([{"field_adder": {"field": "id", "expression": "_kafka.key"}}], {}),
        (
            [{"explode": {"field": "who"}}, {"field_adder": {"field": "id", "expression": "trim(who)"}}],
            {"who": ["bob", " ann"]},
        ),
    ],
)
def test_the_subject_of_an_input_record_is_found_even_if_it_is_computed(steps, record):
    built = engine({"steps": [*steps, rule("ann", "zoe")], "pushdown": False})
    [branch] = built.plan.branches
    find = listed_in_input(delete_rules(branch)[0], branch, False)
    assert find(record, MessageScope(batch([record], ["ann"]), 0, built.codecs.untyped)) == ["ann"]


def reviewed(published_by, pipeline, records):
    """What the keys settle of records that the rules could not judge, and whose those are."""
    values = [value for _, value in sent(engine({"steps": published_by}).process(batch(records)))["out"]]
    built, throwaway = engine(pipeline), ThrowawayKeys(repeatable=True)
    subjects, serves_every_rule, _ = erased_subjects(built.plan, "keys")
    ids = {throwaway.of_subject(each)[0]: each for each in subjects}
    keys = SimpleNamespace(topic="keys", ids=ids, serves_every_rule=serves_every_rule)
    results = [RuleResult.UNKNOWN] * len(values)
    owners = EncryptedRecords(built, [keys], {"out"}).review(batch(values), results)
    return [each.name for each in results], owners


def test_a_key_shows_whose_a_record_is():
    records = [{"id": id, "name": "Ada"} for id in "ab"]
    assert reviewed([ENCRYPT], {"steps": [rule("a"), ENCRYPT]}, records) == (["MATCHES", "CLEAN"], {0: {"a"}})


def test_a_listed_subject_whose_key_another_output_keeps_is_not_taken_for_clean():
    outputs = [
        {"topic": "out", "steps": [rule("a", "b"), ENCRYPT]},
        {"topic": "other", "steps": [rule("a"), ENCRYPT]},
    ]
    records = [{"id": id, "name": "Ada"} for id in "ab"]
    assert reviewed([ENCRYPT], {"outputs": outputs}, records)[0] == ["MATCHES", "UNKNOWN"]


def test_the_key_of_a_second_subject_does_not_make_a_record_match():
    steps = [ENCRYPT, {"field_encryptor": {"fields": ["shop"], "subject": "seller", "keys": "keys"}}]
    record = {"id": "b", "name": "Ada", "seller": "a", "shop": "Acme"}
    assert reviewed(steps, {"steps": [rule("a"), *steps]}, [record]) == (["UNKNOWN"], {})


def test_without_a_secret_a_receipt_has_no_digest_from_which_to_guess_an_id():
    plan = engine({"steps": [rule("ann")]}).plan
    assert SubjectResults(Settings.model_construct(), plan).digests() == (None, None)
