import pytest

from tests.delivery.harness import InMemory, OnKafka


@pytest.fixture
def memory():
    backend = InMemory()
    with backend.closers:
        yield backend


@pytest.fixture(params=["memory", "kafka"])
def backend(request):
    """Runs the test twice: over lists, and over the real broker."""
    backend = InMemory() if request.param == "memory" else OnKafka(request.getfixturevalue("kafka"))
    with backend.closers:
        yield backend
