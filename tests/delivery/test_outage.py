"""A client that is replaced leaves nothing behind, even while its brokers are down."""

import gc
import socket

import psutil
import pytest

from tests.servers.client import eventually
from worker.config.settings import Settings
from worker.config.spec import Batching
from worker.delivery.runtime import Runtime
from worker.delivery.sinks import TransactionalSink
from worker.delivery.source import GroupSource
from worker.records.errors import ServiceUnavailable


@pytest.fixture
def no_cycle_collector():
    """A worker's runs so seldom that it cannot be left to end a client."""
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def test_threads_and_descriptors_stay_flat(no_cycle_collector, monkeypatch):
    monkeypatch.setattr("worker.kafka.producer.INIT_SECONDS", 0.01)
    process = psutil.Process()
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{refusing.getsockname()[1]}"
        runtime = Runtime(Settings.model_construct(bootstrap_servers=address))
        cluster = runtime.input_cluster
        cluster.round_trip, cluster.config = lambda: 0, lambda topic: {}
        sink = TransactionalSink(runtime, cluster, {}, "id")
        source = GroupSource(runtime, cluster, "group", ["topic"], Batching())

        def start_afresh():
            with pytest.raises(ServiceUnavailable):
                sink.open(0)
            source.rejoin()

        start_afresh()
        threads, descriptors = process.num_threads(), process.num_fds()
        for _ in range(15):
            start_afresh()
        eventually(lambda: process.num_threads() < threads + 5 and process.num_fds() < descriptors + 10, 10)
        sink.close()
        source.close()
