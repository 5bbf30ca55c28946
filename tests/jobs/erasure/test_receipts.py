"""A purge that exits 0 leaves no subject readable, whatever the pipeline and its history.

TEST_ERASURE_SEEDS=100-300 plays other stories than the usual ones.
"""

import hashlib
import os

import pytest
from confluent_kafka import Message

from tests.jobs.erasure import checker
from tests.jobs.erasure.stage import play_all
from tests.jobs.erasure.stories import Person, Story
from tests.offline import SECRET, result

SEEDS = range(*map(int, os.environ.get("TEST_ERASURE_SEEDS", "0-24").split("-")))


@pytest.mark.slow
def test_exit_0_never_leaves_a_subject_readable(kafka, tmp_path):
    stories = [Story(seed) for seed in SEEDS]
    endings = dict(zip(stories, play_all(stories, kafka.address, tmp_path), strict=True))
    for story, ending in endings.items():
        print(story.seed, sorted(story.mishaps), ending)

    believed = {story: ending for story, ending in endings.items() if not ending.problems}
    assert not {story: ending.seen_after for story, ending in believed.items() if ending.seen_after}
    assert not {story: ending.others_lost for story, ending in endings.items() if ending.others_lost}

    # A purge that always exits 1, or a checker that sees nothing, would have passed so far.
    erased = [ending.seen_before for ending in believed.values() if ending.seen_before]
    assert len(erased) >= len(stories) / 3
    assert {form for seen in erased for form, _ in seen} == {"clear", "digest", "ciphertext"}
    assert {part for seen in erased for _, part in seen} == {"key", "header", "field"}
    assert any(ending.seen_after for ending in endings.values())


ADA = Person("u-7", "Ada")


@pytest.mark.parametrize("part", ["key", "header", "field"])
@pytest.mark.parametrize("form", ["clear", "keyed", "md5"])
def test_the_checker_finds_a_planted_leak_until_a_tombstone_covers_it(form, part):
    keyed = result("steps: [field_mapper: {fields: [id], into: id, hash: keyed}]", {"id": ADA.id})[7:-2]
    leak = {"clear": ADA.id, "keyed": keyed, "md5": hashlib.md5(ADA.id.encode()).hexdigest()}[form]
    texts = {"key": "k", "header": "h", "field": "f", part: f"of {leak}"}
    key, value = texts["key"].encode(), b'{"a":[{"b":"%b"}]}' % texts["field"].encode()
    planted = Message(partition=0, key=key, value=value, headers=[("h", texts["header"].encode())])

    def seen(*messages, compacted=True):
        return checker.sightings(checker.live(messages, compacted=compacted), ADA, [SECRET.decode()], {})

    expected = {("clear" if form == "clear" else "digest", part)}
    assert seen(planted, Message(partition=1, key=key)) == expected
    assert seen(planted, Message(partition=0, key=key), compacted=False) == expected
    assert not seen(planted, Message(partition=0, key=key))
