"""A short storm. `make chaos` runs a long one."""

import pytest

from tests.chaos.checker import Findings, compare
from tests.chaos.storm import FAULTS, Storm
from tests.servers.kafka import local_cluster


@pytest.fixture(scope="module")
def brokers():
    with local_cluster() as brokers:
        yield brokers


@pytest.mark.slow
def test_the_checker_catches_at_least_once(brokers, tmp_path):
    # A kill doubles records only between their sending and their commit, so it may take several.
    storms = (Storm(brokers, tmp_path, seed, "at-least-once").run(["kill"] * 3, 150_000) for seed in range(5))
    findings = next(each for each in storms if not each.are_clean)
    assert (findings.doubled > 0, findings.lost) == (True, 0)


@pytest.mark.slow
def test_no_fault_loses_doubles_reorders_or_tears_a_record(brokers, tmp_path):
    assert Storm(brokers, tmp_path, seed=1).run(FAULTS, 180_000) == Findings(records=180_000)


@pytest.mark.parametrize(
    ("first", "second", "found"),
    [
        ([1], [1], Findings(lost=2)),
        ([1, 2, 2], [1, 2, 2], Findings(doubled=2)),
        ([2, 1], [1, 2], Findings(out_of_order=2)),
        ([1, 2], [1], Findings(lost=1, torn=1)),
    ],
)
def test_the_checker_tells_each_kind_of_harm(first, second, found):
    compare(
        {("a", "k"): [1, 2], ("b", "k"): [1, 2]},
        {("a", "k"): first, ("b", "k"): second},
        findings := Findings(),
    )
    assert findings == found
