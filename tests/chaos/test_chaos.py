"""A short storm. `make chaos` runs a long one."""

import pytest

from tests.chaos.checker import Findings, compare
from tests.chaos.clusters import cluster
from tests.chaos.scenario import Scenario
from tests.chaos.storm import Storm


@pytest.fixture(scope="module")
def brokers(tmp_path_factory):
    with cluster(tmp_path_factory.mktemp("brokers"), 3) as brokers:
        yield brokers


@pytest.mark.slow
def test_the_checker_catches_at_least_once(brokers, tmp_path):
    # A kill doubles records only between their sending and their commit, so it may take several.
    scenarios = (Scenario(seed, guarantee="at-least-once") for seed in range(8))
    storms = (Storm(brokers, brokers, tmp_path, each).run(3, 150_000, kinds=["kill"]) for each in scenarios)
    findings = next(each for each in storms if not each.are_clean)
    assert (findings.doubled > 0, findings.lost) == (True, 0)


@pytest.mark.slow
def test_no_fault_loses_doubles_reorders_or_tears_a_record(brokers, tmp_path):
    assert Storm(brokers, brokers, tmp_path, Scenario()).run(6, 180_000) == Findings(records=180_000)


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
