"""A real schema registry for the tests. `python -m tests.servers.registry` runs one on localhost:8081.

It is Apicurio, which speaks Confluent's API.
"""

import os
import re
import shutil
import signal
import subprocess
import tarfile
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.servers.java import QUICK_START, Server, cached, free_port, maven
from tests.servers.kafka import unavailable

URL_VARIABLE = "TEST_SCHEMA_REGISTRY_URL"
VERSION = "3.3.3"
OLDEST_JAVA = 21
NEEDS = f"Java {OLDEST_JAVA} or later and Maven"
# Where Linux, macOS and SDKMAN keep their JDKs.
JDK_FOLDERS = ("/usr/lib/jvm", "/Library/Java/JavaVirtualMachines", "~/.sdkman/candidates/java")


def recent_java():
    """A `java` that can run the registry, which the default one may be too old for."""
    homes = [Path(home) for name, home in os.environ.items() if name.startswith("JAVA_HOME")]
    for folder in (Path(each).expanduser() for each in JDK_FOLDERS):
        homes += [*folder.glob("*/Contents/Home"), *sorted(folder.glob("*"), reverse=True)]
    for java in filter(None, map(shutil.which, ["java", *(home / "bin" / "java" for home in homes)])):
        banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
        if (version := re.search(r'version "(\d+)', banner)) and int(version[1]) >= OLDEST_JAVA:
            return java
    return None


def registry_jar():
    return cached(f"apicurio-{VERSION}", _download) / "quarkus-run.jar"


def _download(folder):
    artifact = f"io.apicurio:apicurio-registry-app:{VERSION}:tar.gz:all"
    maven(folder, "dependency:copy", f"-Dartifact={artifact}", "-DoutputDirectory=.")
    [archive] = folder.glob("*.tar.gz")
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
    archive.unlink()


@contextmanager
def local_registry(java, port):
    """The URL of an empty registry that wants backward compatibility, as Confluent's does by default."""
    properties = {
        "quarkus.http.host": "127.0.0.1",
        "quarkus.http.port": port,
        "quarkus.management.host": "127.0.0.1",
        "quarkus.management.port": free_port(),
        "apicurio.rules.global.compatibility": "BACKWARD",
    }
    command = [java, "-Xmx512m", *QUICK_START]
    command += [f"-D{name}={value}" for name, value in properties.items()]
    command += ["-jar", registry_jar()]
    with tempfile.TemporaryDirectory(prefix="tailrace-registry-") as folder:
        server = Server(command, port, Path(folder) / "registry.log")
        try:
            server.start()
            yield f"http://127.0.0.1:{port}/apis/ccompat/v7"
        finally:
            server.kill()


@contextmanager
def any_registry():
    """The URL of a registry: the one in the environment, else a local process."""
    if url := os.environ.get(URL_VARIABLE):
        yield url
    elif shutil.which("mvn") and (java := recent_java()):
        with local_registry(java, free_port()) as url:
            yield url
    else:
        unavailable(f"This needs a schema registry: set {URL_VARIABLE}, or install {NEEDS}.")


def main():
    if not (shutil.which("mvn") and (java := recent_java())):
        raise SystemExit(f"A local registry needs {NEEDS}.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), local_registry(java, 8081) as url:
        print(f"The registry is at {url}. Ctrl-C stops it and deletes its schemas.", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
