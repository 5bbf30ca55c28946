"""The programs that are measured."""

import hashlib
import json
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from benchmarks.workloads import FOLDER, Workload
from tests.servers.client import Kafka
from tests.servers.java import cached, classpath

TAILRACE = Path(sys.executable).with_name("tailrace")
PEERS = Path(__file__).parent / "peers"
PIPELINES = Path(__file__).parent / "pipelines"
STREAMS = (
    "org.apache.kafka:kafka-streams:4.4.0",
    "com.fasterxml.jackson.core:jackson-databind:2.23.0",
    "org.slf4j:slf4j-nop:1.7.36",
)


@dataclass(frozen=True)
class Contender:
    """A command that reads TAILRACE_BOOTSTRAP_SERVERS, SOURCE, TARGET and GROUP from its environment."""

    name: str
    command: Sequence[str | Path]
    environment: Mapping[str, str] = field(default_factory=dict)
    outputs: int = 1  # Those after the first are TARGET-2, TARGET-3 and so on.
    warm_up_seconds: float = 1  # From its first commit until the clock starts.
    second_cluster: Kafka | None = None  # For its outputs and its group.
    hashes_keys: bool = False  # Then each partition of its output has results from every input partition.
    is_connector: bool = False  # Then it commits to the topic TARGET-offsets, and not as a group.


def tailrace(pipeline: Path, name="Tailrace", outputs=1, **environment) -> Contender:
    return Contender(name, [TAILRACE, "run", pipeline], environment, outputs)


def tailrace_on(workload: Workload, name="Tailrace", **environment) -> Contender:
    contender = tailrace(workload.pipeline, name, workload.outputs, **environment)
    return replace(contender, hashes_keys=workload.hashes_keys)


def built(name: str, sources: Iterable[Path], build: Callable[[Path], object]) -> Path:
    """A folder in the cache, which `build` fills again when the sources change."""
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(sources)))).hexdigest()[:8]
    return cached(f"{name}-{digest}", build)


def java_classes(name: str, sources: list[Path], artifacts: Sequence[str]) -> str:
    """A class path. It is compiled beforehand, so that the compiler's memory is not counted."""
    jars = classpath(*artifacts)

    def build(folder):
        subprocess.run(["javac", "-proc:none", "-cp", jars, "-d", folder, *sources], check=True)

    return f"{built(name, sources, build)}:{jars}"


def kafka_streams(workload: Workload, job: str = "") -> Contender:
    """`job` names a class in peers/, to run in place of the workload's own."""
    classes = java_classes("streams-jobs", [*PEERS.glob("*.java"), *FOLDER.glob("*.java")], STREAMS)
    command = ["java", "-cp", classes, "StreamsJob", job.capitalize() or workload.java_class]
    environment = {"PIPELINE": str(workload.pipeline)}
    return Contender(
        "Kafka Streams", command, environment, workload.outputs, 15, hashes_keys=workload.hashes_keys
    )


def copy_loop() -> Contender:
    return Contender("Copy loop", [sys.executable, PEERS / "bare_loop.py"])


def confluent_serializers(workload: Workload, registry: str, output_schema: dict) -> Contender:
    environment = {"TAILRACE_SCHEMA_REGISTRY_URL": registry, "SCHEMA": json.dumps(output_schema)}
    command = [sys.executable, PEERS / "bare_loop.py", workload.name]
    return Contender("Confluent's serializers", command, environment)
