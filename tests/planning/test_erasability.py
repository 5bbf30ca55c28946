"""What `check` says of how each output can be erased."""

import pytest

from tests.offline import load
from worker.planning.erasability import ways_to_erase

BY_ID, BY_KEY = ({"delete_record": {"field": field, "value": "a"}} for field in ("id", "_kafka.key"))
KEEP = {"field_remover": {"keep": {"names": ["plan", "name"]}}}
HASH = {"field_mapper": {"fields": ["id"], "into": "who", "hash": "keyed"}}
ENCRYPT = {"field_encryptor": {"fields": ["name"], "subject": "id", "keys": "keys"}}
HASHED_KEY = {"key": {"expression": "pseudonym(_kafka.key)"}}
PLAIN, BARE = {"compacted": False}, {"compacted": False, "key": "drop", "headers": "drop"}


def ways(steps, *outputs, compacted=None):
    outputs = [{"topic": "out", "compacted": True} | output for output in outputs]
    outputs = [{name: value for name, value in output.items() if value is not None} for output in outputs]
    return [*ways_to_erase(load({"steps": steps, "outputs": outputs}), compacted)]


@pytest.mark.parametrize(
    ("steps", "output", "way"),
    [
        ([BY_ID], {}, "by its own contents"),
        ([BY_ID, HASH], HASHED_KEY, "by its own contents"),
        ([BY_KEY, KEEP], HASHED_KEY, "by its own contents"),
        ([BY_ID], {"compacted": None}, "by its own contents, if the topic is compacted"),
        ([BY_ID, ENCRYPT], {}, "by its own contents, and by destroying a key"),
        ([BY_ID, KEEP], HASHED_KEY, "only while the input lasts, since it does not show what step 1"),
        (
            [BY_KEY],
            {"key": {"expression": "plan"}, "tombstones": "deletes"},
            "only while the input lasts, since",
        ),
        ([BY_ID, ENCRYPT, KEEP], BARE, "by destroying a key"),
        ([BY_ID, ENCRYPT, KEEP], PLAIN, "by destroying a key, if neither a message's key nor its headers"),
        ([BY_ID, ENCRYPT, HASH], BARE, "by destroying a key, but a purge will say `not erased`, since the"),
        ([BY_KEY, ENCRYPT], PLAIN, "not at all, since it is not compacted"),
        ([BY_ID], PLAIN, "not at all, since it is not compacted"),
        ([BY_ID], {"tombstones": "none"}, "not at all, since it says `tombstones: none`"),
        ([BY_ID], {"compacted": None, "key": "drop"}, "not at all, since its records have no key"),
    ],
)
def test_each_way_is_told(steps, output, way):
    [sentence] = ways(steps, output)
    assert sentence.startswith(f"erasing out: {way}") if "," in way else sentence == f"erasing out: {way}"


def test_other_outputs_and_the_broker_s_word_count():
    assert ways([], {}) == []
    assert ways([], {"steps": [BY_ID]}, {"topic": "raw"})[1].startswith("erasing raw: not at all")
    [shared] = ways([BY_ID], {}, {"steps": [HASH]})
    assert shared.endswith("only while the input lasts, since several outputs share the topic")
    assert ways([BY_ID], {"compacted": None}, compacted={"out"}) == ["erasing out: by its own contents"]
    assert "not at all" in ways([BY_ID], {"compacted": None}, compacted=set())[0]
