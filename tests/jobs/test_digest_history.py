"""What the workers note of their hash functions, and the purges that it keeps from finding nothing."""

import time

import pytest

from tests.jobs.support import OTHER_SECRET, expire
from tests.jobs.test_purge_readable import Story, hashed, rule
from tests.offline import batch, engine
from tests.servers.workers import SECRET
from worker.jobs import digest_history
from worker.jobs.digest_history import DigestHistory
from worker.kafka.offsets import Commit

NOW = int(time.time() * 1000)
TOMORROW = NOW + 86_400_000


def salted(salt, field="id"):
    return {"field_replacer": {"field": field, "expression": f"sha2(concat(_value, '{salt}'), 256)"}}


def after(*versions):
    """The history that a purge reads once each version of the steps has committed its record."""
    commits = {}
    for steps, record in versions:
        built, history = engine({"steps": steps}), DigestHistory(commits)
        history.follow(built.plan)
        assert not built.process(batch([record])).failures
        commits = {("in", 0): Commit(1, None, dict(history))}
    return DigestHistory(commits)


def test_a_salt_that_is_gone_concerns_only_its_field_and_the_records_of_its_time():
    today = [salted("b"), salted("c", "other")]
    history = after(([salted("a"), salted("c", "other")], {}), (today, {}))
    plans = [engine({"steps": today}).plan]
    assert history.had_other_function("out", ["id"], NOW, plans)
    assert not history.had_other_function("out", ["id"], TOMORROW, plans)
    assert not history.had_other_function("out", ["other"], NOW, plans)


@pytest.mark.parametrize("value", [["ann"], {"a": "ann"}])
@pytest.mark.parametrize(
    "step", [hashed("id", "who"), {"field_adder": {"field": "who", "expression": "pseudonym(id)"}}]
)
def test_a_value_that_was_hashed_whole_is_remembered_for_its_field(step, value):
    steps = [step, hashed("other", "other")]
    history = after((steps, {"id": value, "other": 1}), (steps, {"id": "cy"}))
    assert history.was_whole("out", ["id"], NOW)
    assert not history.was_whole("out", ["id"], TOMORROW)
    assert not history.was_whole("out", ["other"], NOW)


def test_the_stored_form_never_changes(monkeypatch):
    monkeypatch.setattr(digest_history, "_next_hour", lambda: 500_000)
    history = after(([{"field_mapper": {"fields": ["id"], "into": "id", "hash": "md5"}}], {"id": [1]}))
    history.note_unrecorded()
    assert dict(history) == {"digests": "500000:eba0c61b50,eba0cwhole,unrecorded"}


def test_too_many_notes_leave_their_records_unknown():
    history = after(*(([salted(salt)], {}) for salt in range(digest_history.MOST_NOTES + 1)))
    plans = [engine({"steps": [salted(salt)]}).plan for salt in range(digest_history.MOST_NOTES + 1)]
    assert history.had_other_function("out", ["id"], NOW, plans)
    assert not history.had_other_function("out", ["id"], TOMORROW, plans)
    assert ",forgotten" in history["digests"]
    assert len(history["digests"]) < 2000


def test_the_notes_of_a_wide_pipeline_stand_for_all_its_fields(monkeypatch):
    monkeypatch.setattr(digest_history, "_next_hour", lambda: 900_000)
    earlier = [salted("a", f"f{number}") for number in range(200)]
    today = [salted("b", "f0"), *earlier[1:]]
    history = after((earlier, {}))
    assert dict(history) == {"digests": "900000:25ce342782"}
    assert not history.had_other_function("out", ["f0"], NOW, [engine({"steps": earlier}).plan])
    assert history.had_other_function("out", ["f0"], NOW, [engine({"steps": today}).plan])


def test_the_salt_of_an_aggregates_group_is_remembered():
    def counting(salt):
        by = {"who": f"sha2(concat(id, '{salt}'), 256)"}
        return [{"aggregate": {"by": by, "every": "5m", "late": "drop", "fields": {"n": "count(*)"}}}]

    (history := DigestHistory()).follow(engine({"steps": counting("a")}).plan)
    history = DigestHistory({("in", 0): Commit(1, None, dict(history))})
    assert not history.had_other_function("out", ["id"], NOW, [engine({"steps": counting("a")}).plan])
    assert history.had_other_function("out", ["id"], NOW, [engine({"steps": counting("b")}).plan])


@pytest.mark.parametrize("expression", ["pseudonym(_record)", "pseudonym(_parent)"])
def test_the_digest_of_a_whole_record_is_no_fields(expression):
    assert not dict(after(([{"field_adder": {"field": "print", "expression": expression}}], {"id": 1})))


def test_a_purge_knows_of_an_array_and_a_salt_that_the_input_no_longer_shows(kafka, workers):
    story = Story(kafka, workers)
    story.publish(story.pipeline([hashed("ids", "who"), salted("a")]), {"ids": ["ann"], "id": "ann"})
    story.lose_input()
    steps = [hashed("ids", "who"), salted("b")]
    story.publish(story.pipeline(steps), {"ids": "cy", "id": "cy"})
    pipeline = story.pipeline([rule("ids", "ann"), rule("id", "ann"), *steps])
    assert story.purge(pipeline, status=1) == ["unknown"]
    array, salt = story.topic["problems"]
    assert array.startswith("ids was hashed as a whole array")
    assert salt.startswith("id was hashed in a way that no step has now")


def test_a_purge_asks_for_the_secrets_of_the_time_before_the_offsets_were_lost(kafka, workers):
    story = Story(kafka, workers)
    story.publish(pipeline := story.pipeline([hashed("id", "who")]), {"id": "ann"}, hash_secret=OTHER_SECRET)
    expire(kafka, story.name)
    story.lose_input()
    workers.start("offsets", pipeline, "--to", "latest", "--yes").exits(0)
    story.publish(pipeline, {"id": "cy"})
    pipeline = story.pipeline([rule("id", "ann"), hashed("id", "who")])
    assert story.purge(pipeline, status=1) == ["unknown"]
    assert "another secret" in story.topic["problems"][0]
    assert story.purge(pipeline, status=1, previous_hash_secrets=OTHER_SECRET) == ["not erased"]
    assert story.purge(pipeline, status=0, previous_hash_secrets=SECRET) == ["nothing found"]
