"""The programs that Tailrace is measured against. Each is fetched once, into the user's cache."""

import json
import subprocess
import sys
from pathlib import Path

from benchmarks.harness import Contender
from tests.servers.java import cached, classpath

PEERS = Path(__file__).parent / "peers"
STREAMS = (
    "org.apache.kafka:kafka-streams:4.4.0",
    "com.fasterxml.jackson.core:jackson-databind:2.23.0",
    "org.slf4j:slf4j-nop:1.7.36",
)
QUIX = "quixstreams==3.28.1"


def kafka_streams() -> Contender:
    jars = classpath(*STREAMS)
    source = PEERS / "StreamsJob.java"

    # Compiled beforehand, so that the compiler's memory is not counted.
    def build(folder):
        subprocess.run(["javac", "-proc:none", "-cp", jars, "-d", folder, source], check=True)

    classes = cached(f"streams-job-{source.stat().st_mtime_ns}", build)
    return Contender("Kafka Streams", ["java", "-cp", f"{classes}:{jars}", "StreamsJob"])


def quix_streams() -> Contender:
    def install(folder):
        subprocess.run(
            [
                sys.executable,
                "-m",
                "pip",
                "install",
                "--quiet",
                "--no-warn-conflicts",
                "--target",
                folder,
                QUIX,
            ],
            check=True,
        )

    return Contender(
        "Quix Streams", [sys.executable, PEERS / "quix_job.py"], {"PYTHONPATH": str(cached(QUIX, install))}
    )


def copy_loop() -> Contender:
    return Contender("Copy loop", [sys.executable, PEERS / "bare_loop.py"])


def confluent_serializers(registry: str, output_schema: dict) -> Contender:
    environment = {"TAILRACE_SCHEMA_REGISTRY_URL": registry, "SCHEMA": json.dumps(output_schema)}
    return Contender("Confluent's serializers", [sys.executable, PEERS / "bare_loop.py", "avro"], environment)
