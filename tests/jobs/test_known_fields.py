"""What a purge stores in its consumer group, which every later release must read."""

from types import SimpleNamespace

import pytest

from tests.offline import engine
from worker.jobs.digest_history import DigestHistory
from worker.jobs.purge import known_fields
from worker.jobs.purge.digest_evidence import DigestEvidence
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


def test_the_stored_forms_of_what_a_purge_has_seen_of_digests_never_change():
    [branch] = engine({"steps": [{"delete_record": {"field": "id", "value": 7}}]}).plan.branches
    index = SimpleNamespace(records=lambda through: [{"id": [7]}])
    evidence = DigestEvidence(index, [(branch, branch.chain[0])], DigestHistory(), [], False)
    evidence.has_match = True
    evidence.rely_on(0)
    secret, known = (
        SimpleNamespace(
            ours={"00ff"}, previous=set(), stated=set(), earlier=set(), missing=set(), is_confirmed=True
        ),
        set(),
    )

    list(evidence.doubts("out", secret, known))

    assert known == {"secret 00ff", "id was a plain value", "id was an array"}


@pytest.mark.parametrize(("previous", "doubts"), [(set(), 0), ({"11ee"}, 1)])
def test_without_a_fingerprint_a_match_proves_a_lone_secret_but_not_two(previous, doubts):
    evidence = DigestEvidence(None, [], DigestHistory(), [], False)
    evidence.has_match = True
    evidence.rely_on(0)
    secret = SimpleNamespace(
        ours={"00ff"}, previous=previous, stated=set(), earlier=set(), missing=set(), is_confirmed=False
    )
    assert len([*evidence.doubts("out", secret, set())]) == doubts
