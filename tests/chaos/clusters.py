"""Brokers that can be killed, and routes to them that can fail for some workers and not for others."""

from contextlib import ExitStack, closing, contextmanager, suppress

from confluent_kafka import KafkaException

from tests.servers.client import Kafka, eventually
from tests.servers.java import free_port, has_java
from tests.servers.kafka import KafkaNode, new_id, unavailable
from tests.servers.proxy import Proxy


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
    controllers, cluster_id = {number: free_port() for number in range(1, size + 1)}, new_id()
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
        "broker.session.timeout.ms": 3000,
        "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
        "num.network.threads": 1,
        "num.io.threads": 2,
    }
    with ExitStack() as running:
        brokers, proxies = [], []
        for number, controller in controllers.items():
            port, hidden = free_port(), {name: free_port() for name in names}
            own = {name: running.enter_context(closing(Proxy(hidden[name]))) for name in names}
            ports = {"PLAINTEXT": port, "CONTROLLER": controller, **hidden}
            advertised = {"PLAINTEXT": f"127.0.0.1:{port}"} | {name: own[name].address for name in names}
            properties = common | {
                "node.id": number,
                "listeners": ",".join(f"{name}://127.0.0.1:{each}" for name, each in ports.items()),
                "advertised.listeners": ",".join(f"{name}://{each}" for name, each in advertised.items()),
            }
            broker = KafkaNode(folder / str(number), port=port, properties=properties, cluster_id=cluster_id)
            running.callback(broker.kill)
            broker.launch()
            brokers.append(broker)
            proxies.append(own.values())
        for broker in brokers:
            broker.wait_until_listening()
        started = Cluster(brokers, list(zip(*proxies, strict=True)))
        eventually(started.is_whole, 120)
        yield started
