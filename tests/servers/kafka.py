"""A real Kafka broker for the tests. `python -m tests.servers.kafka` runs one on localhost:9092."""

import base64
import os
import re
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from confluent_kafka.admin import AdminClient

from tests.servers.java import QUICK_START, Server, cached, classpath, free_port, has_java

ADDRESS_VARIABLE = "TEST_KAFKA_BOOTSTRAP_SERVERS"
ARTIFACTS = ("org.apache.kafka:kafka_2.13:4.4.0", "org.slf4j:slf4j-simple:1.7.36")

# One copy of everything, and short waits.
PROPERTIES = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "group.consumer.min.heartbeat.interval.ms": 500,
    "group.consumer.heartbeat.interval.ms": 500,
    # Tests write records with old timestamps, which a check of the retention would delete under them.
    "log.retention.check.interval.ms": 86_400_000,
    "log.cleaner.backoff.ms": 500,
    "log.cleaner.dedupe.buffer.size": 16 * 2**20,
    "auto.create.topics.enable": "false",
}


def new_id():
    # In hexadecimal first, so that the id never starts with a dash and reads as an option.
    return base64.urlsafe_b64encode(uuid.uuid4().hex[:16].encode()).decode().rstrip("=")


def _format_storage(file, cluster_id, options=()):
    tool = ["java", *QUICK_START, "-cp", classpath(*ARTIFACTS), "kafka.tools.StorageTool"]
    subprocess.run([*tool, "format", "-t", cluster_id, "-c", file, *options], check=True, capture_output=True)


def _copy_formatted_storage(file, data, cluster_id, node_id):
    """Formatting takes a JVM of its own, and only the ids differ from one broker to the next."""

    def format_once(template):
        _format_storage(file, cluster_id)
        shutil.copytree(data, template, dirs_exist_ok=True)

    template = cached(f"{Path(classpath(*ARTIFACTS)).parent.name}-storage", format_once)
    shutil.copytree(template, data, dirs_exist_ok=True)
    text = (data / "meta.properties").read_text()
    for name, value in {"cluster": cluster_id, "node": node_id, "directory": new_id()}.items():
        text = re.sub(rf"(?m)^{name}\.id=.*", f"{name}.id={value}", text)
    (data / "meta.properties").write_text(text)


class KafkaNode(Server):
    """One broker and controller, run from Apache Kafka's own jars. `properties` override the defaults."""

    def __init__(
        self,
        folder,
        *,
        port=None,
        properties=None,
        cluster_id=None,
        format_options=(),
        java_options=QUICK_START,
        classes=None,
    ):
        port, controller_port = port or free_port(), free_port()
        self.address = f"127.0.0.1:{port}"
        properties = {
            **PROPERTIES,
            "node.id": 1,
            "controller.quorum.voters": f"1@127.0.0.1:{controller_port}",
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://127.0.0.1:{controller_port}",
            "log.dirs": folder / "data",
            **(properties or {}),
        }
        folder.mkdir(parents=True, exist_ok=True)
        file = folder / "server.properties"
        file.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        cluster_id = cluster_id or new_id()
        if format_options:
            _format_storage(file, cluster_id, format_options)
        else:
            _copy_formatted_storage(file, folder / "data", cluster_id, properties["node.id"])
        java = [
            "java",
            "-Xmx1g",
            *java_options,
            "-cp",
            classpath(*ARTIFACTS) + (f":{classes}" if classes else ""),
        ]
        super().__init__([*java, "kafka.Kafka", file], port, folder / "broker.log")

    def start(self):
        super().start()
        # The port opens before the broker has registered with its controller.
        admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
        while not admin.list_topics(timeout=60).brokers:
            admin.poll(0.1)


@contextmanager
def local_kafka(**options):
    """A broker of the caller's own, which it may stop, restart or configure. Takes KafkaNode's options."""
    if not has_java():
        unavailable("This needs a Kafka broker of its own: install Java 17 or later and Maven.")
    with tempfile.TemporaryDirectory(prefix="tailrace-kafka-") as folder:
        node = KafkaNode(Path(folder), **options)
        try:
            node.start()
            yield node
        finally:
            node.kill()


@contextmanager
def local_cluster():
    """Three brokers, which keep three copies of everything and go on with two."""
    if not has_java():
        unavailable("This needs Kafka brokers of its own: install Java 17 or later and Maven.")
    ports, cluster_id = {number: (free_port(), free_port()) for number in (1, 2, 3)}, new_id()
    common = {
        "controller.quorum.voters": ",".join(f"{n}@127.0.0.1:{port}" for n, (_, port) in ports.items()),
        "offsets.topic.replication.factor": 3,
        "transaction.state.log.replication.factor": 3,
        "transaction.state.log.num.partitions": 3,
        "transaction.state.log.min.isr": 2,
        "min.insync.replicas": 2,
        "broker.heartbeat.interval.ms": 500,
        "broker.session.timeout.ms": 3000,
    }
    with tempfile.TemporaryDirectory(prefix="tailrace-kafka-") as folder, ExitStack() as running:
        nodes = []
        for number, (port, controller) in ports.items():
            listeners = f"PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}"
            properties = common | {"node.id": number, "listeners": listeners}
            nodes.append(
                KafkaNode(Path(folder, str(number)), port=port, properties=properties, cluster_id=cluster_id)
            )
            running.callback(nodes[-1].kill)
            nodes[-1].launch()
        for node in nodes:
            node.wait_until_listening()
        admin = AdminClient({"bootstrap.servers": nodes[0].address, "log_level": 0})
        while len(admin.list_topics(timeout=60).brokers) < len(nodes):
            admin.poll(0.1)
        yield nodes


@contextmanager
def any_kafka(**options):
    """The address of a broker: the one in the environment, else a container, else `local_kafka(**options)`."""
    if address := os.environ.get(ADDRESS_VARIABLE):
        yield address
    elif has_docker():
        from testcontainers.community.kafka import KafkaContainer

        container = KafkaContainer("confluentinc/cp-kafka:8.0.0").with_kraft()
        for name, value in PROPERTIES.items():
            container.with_env("KAFKA_" + name.upper().replace(".", "_"), str(value))
        with container:
            yield container.get_bootstrap_server()
    elif has_java():
        with local_kafka(**options) as node:
            yield node.address
    else:
        unavailable(f"This needs Kafka: set {ADDRESS_VARIABLE}, start Docker, or install Java 17 and Maven.")


def has_docker():
    import docker

    with suppress(docker.errors.DockerException):
        return docker.from_env().ping()
    return False


def unavailable(advice):
    """Skips the test, except in CI, where a missing server must not pass for success."""
    if os.environ.get("CI", "").lower() == "true":
        pytest.fail(advice, pytrace=False)
    pytest.skip(advice)


def main():
    if not has_java():
        raise SystemExit("A local broker needs Java 17 or later and Maven.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # As on a stock broker, a producer can create its topic.
    with (
        suppress(KeyboardInterrupt),
        local_kafka(port=9092, properties={"auto.create.topics.enable": "true"}) as node,
    ):
        print(f"Kafka is listening on {node.address}. Ctrl-C stops it and deletes its data.", flush=True)
        node.process.wait()


if __name__ == "__main__":
    main()
