"""A short storm. `make chaos` runs a long one."""

import pytest

from tests.chaos.checker import Findings
from tests.chaos.clusters import Cluster
from tests.chaos.scenario import Scenario
from tests.chaos.storm import Storm
from tests.servers.kafka import local_cluster


@pytest.fixture(scope="module")
def brokers():
    with local_cluster() as brokers:
        yield Cluster(brokers, routes=[])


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
