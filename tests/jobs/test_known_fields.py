"""What a purge stores in its consumer group, which every later release must read."""

from types import SimpleNamespace

from worker.jobs.purge import known_fields
from worker.kafka.offsets import Commit


def test_the_stored_form_of_the_fields_that_a_purge_has_seen_never_changes(monkeypatch):
    # The first twelve hex digits of the SHA-256 of `id`.
    stored = {("shop::purge", ("out", 0)): Commit(0, None, {"fields": "000000000000 a56145270ce6"})}
    monkeypatch.setattr(
        known_fields,
        "group_commits",
        lambda runtime, cluster, group, partitions: {each: stored[group, each] for each in partitions},
    )

    known = known_fields.KnownFields(SimpleNamespace(output_cluster=None), "shop", "out")

    assert "id" in known
    assert "email" not in known
