import pytest

from tests.servers.client import Kafka
from tests.servers.kafka import any_kafka


@pytest.fixture(scope="session")
def kafka():
    """One real broker for the whole session. Tests keep apart by making their own topics and groups."""
    with any_kafka() as address:
        yield Kafka(address)
