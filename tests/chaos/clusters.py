"""Brokers that can be killed, and routes to them that can fail for some workers and not for others."""

import random
import socket
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count

from confluent_kafka import KafkaException

from tests.servers.client import Kafka, eventually
from tests.servers.java import has_java
from tests.servers.kafka import KafkaNode, new_id, unavailable
from tests.servers.proxy import Proxy

BROKER_SESSION_SECONDS = 3
# Below the ports that the system hands out, so that nobody is given that of a broker while it is down.
_PORTS = count(random.randrange(10_000, 32_000))


def free_port():
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port := next(_PORTS)))
            return port


class Cluster:
    """A route is one proxy for each broker. `kafka` goes to the brokers directly."""

    def __init__(self, brokers, routes):
        self.brokers, self.routes = brokers, routes
        self.kafka = Kafka(",".join(broker.address for broker in brokers))

    def address_for(self, number):
        if not self.routes:
            return self.kafka.address
        return ",".join(proxy.address for proxy in self.routes[number % len(self.routes)])

    def topic(self, name, partitions, **config):
        return self.kafka.topic(name, partitions, len(self.brokers), **config)

    def is_whole(self):
        """Every broker is there, and every replica is in sync."""
        with suppress(KafkaException):
            found = self.kafka.admin.list_topics(timeout=5)
            partitions = [each for topic in found.topics.values() for each in topic.partitions.values()]
            in_sync = all(len(each.isrs) == len(each.replicas) for each in partitions)
            return in_sync and len(found.brokers) == len(self.brokers)
        return False


@contextmanager
def cluster(folder, size, routes=0):
    if not has_java():
        unavailable("This needs Kafka brokers of its own: install Java 17 or later and Maven.")
    # A lone broker has a controller apart, so that it can be fenced while it is down: see `kill_broker`.
    numbers, cluster_id = range(1, size + 1), new_id()
    controllers = {number: free_port() for number in (numbers if size > 1 else [0])}
    names = [f"ROUTE{number}" for number in range(routes)]
    common = {
        "controller.quorum.voters": ",".join(f"{n}@127.0.0.1:{port}" for n, port in controllers.items()),
        "listener.security.protocol.map": ",".join(
            f"{name}:PLAINTEXT" for name in ("PLAINTEXT", "CONTROLLER", *names)
        ),
        "offsets.topic.replication.factor": size,
        "transaction.state.log.replication.factor": size,
        "transaction.state.log.num.partitions": size,
        "transaction.state.log.min.isr": size // 2 + 1,
        "min.insync.replicas": size // 2 + 1,
        "broker.heartbeat.interval.ms": 500,
        "broker.session.timeout.ms": BROKER_SESSION_SECONDS * 1000,
        "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
        # After a kill, a broker checks each segment that it does not know to be flushed.
        "log.segment.bytes": 8 * 2**20,
        "log.flush.offset.checkpoint.interval.ms": 5000,
        "num.network.threads": 1,
        "num.io.threads": 2,
    }
    with ExitStack() as running:

        def launch(number, port, ports, properties):
            listeners = ",".join(f"{name}://127.0.0.1:{each}" for name, each in ports.items())
            properties = common | properties | {"node.id": number, "listeners": listeners}
            node = KafkaNode(folder / str(number), port=port, properties=properties, cluster_id=cluster_id)
            running.callback(node.kill)
            node.launch()
            return node

        if size == 1:
            launch(0, controllers[0], {"CONTROLLER": controllers[0]}, {"process.roles": "controller"})
        brokers, proxies = [], []
        for number in numbers:
            port, hidden = free_port(), {name: free_port() for name in names}
            own = {name: running.enter_context(closing(Proxy(hidden[name]))) for name in names}
            ports = {"PLAINTEXT": port, **hidden} | ({"CONTROLLER": controllers[number]} if size > 1 else {})
            advertised = {"PLAINTEXT": f"127.0.0.1:{port}"} | {name: own[name].address for name in names}
            properties = {
                "process.roles": "broker,controller" if size > 1 else "broker",
                "advertised.listeners": ",".join(f"{name}://{each}" for name, each in advertised.items()),
            }
            brokers.append(launch(number, port, ports, properties))
            proxies.append(own.values())
        for broker in brokers:
            broker.wait_until_listening()
        started = Cluster(brokers, list(zip(*proxies, strict=True)))
        eventually(started.is_whole, 120)
        yield started
