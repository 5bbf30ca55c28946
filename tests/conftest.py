from contextlib import closing

import pytest

from tests.servers.client import Kafka
from tests.servers.kafka import any_kafka
from tests.servers.registry import any_registry
from tests.servers.workers import Workers

pytest_plugins = ["tests.parallel"]


@pytest.fixture(scope="session")
def kafka():
    """One real broker for the whole session. Tests keep apart by making their own topics and groups."""
    with any_kafka() as address:
        yield Kafka(address)


@pytest.fixture
def workers(kafka, tmp_path, request):
    """Starts `tailrace` processes against that broker, and kills those that the test leaves."""
    forks = not request.node.get_closest_marker("unforked")
    with closing(Workers(kafka.address, tmp_path, forks)) as workers:
        yield workers


@pytest.fixture(scope="session")
def registry_url():
    with any_registry() as url:
        yield url
