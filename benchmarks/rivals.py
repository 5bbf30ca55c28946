"""The tools that one might pick instead of Tailrace. Each is installed into the cache at its first use."""

import subprocess
import sys

from benchmarks.contenders import PEERS, Contender, built, java_classes
from benchmarks.workloads import Workload

CONNECT = (
    "org.apache.kafka:connect-runtime:4.3.2",
    "org.apache.kafka:connect-mirror:4.3.2",
    "org.slf4j:slf4j-simple:1.7.36",
)
# As Kafka's own connect-distributed.sh starts it.
CONNECT_JVM = (
    "-Xms256M",
    "-Xmx2G",
    "-XX:+UseG1GC",
    "-XX:MaxGCPauseMillis=20",
    "-XX:InitiatingHeapOccupancyPercent=35",
    "-XX:+ExplicitGCInvokesConcurrent",
)


def kafka_connect(job: str) -> Contender:
    """`job` names a properties file in peers/connect."""
    folder = PEERS / "connect"
    classes = java_classes("connect-glue", [*folder.glob("*.java")], CONNECT)
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    command = ["java", *CONNECT_JVM, quiet, "-cp", f"{folder}:{classes}", "ConnectJob", job]
    return Contender("Kafka Connect", command, warm_up_seconds=15, is_connector=True)


def quix_streams(workload: Workload) -> Contender:
    requirements = PEERS / "quix-requirements.txt"

    def install(folder):
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        pip = [folder / "bin" / "python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*pip, "install", "--requirement", requirements], check=True)

    python = built("quix-streams", [requirements], install) / "bin" / "python"
    command = [python, PEERS / "quix_job.py", workload.name.replace("-", "_")]
    if workload.hashes_keys:
        command.append("--hash-keys")
    return Contender("Quix Streams", command, hashes_keys=workload.hashes_keys)


def benthos(workload: Workload) -> Contender:
    source = PEERS / "benthos"

    def build(folder):
        subprocess.run(["go", "build", "-buildvcs=false", "-o", folder, "."], cwd=source, check=True)

    program = built("benthos", [source / "main.go", source / "go.mod"], build) / "benthos"
    command = [program, "run", source / "config.yaml"]
    environment = {"JOB": str(source / f"{workload.name}.blobl")}
    return Contender("Benthos", command, environment, hashes_keys=workload.hashes_keys)
