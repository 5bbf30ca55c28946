"""Fetches Java servers from Maven's repository and runs them as child processes."""

import fcntl
import hashlib
import os
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tailrace"

# A test's server lives for minutes, so the optimizing compiler would cost more than it saves.
QUICK_START = ("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")

POM = """<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>tailrace</groupId><artifactId>servers</artifactId><version>0</version>
  <dependencies>{}</dependencies>
</project>"""
DEPENDENCY = "<dependency><groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version></dependency>"


def has_java():
    return bool(shutil.which("java") and shutil.which("mvn"))


def cached(name, fill):
    """A folder in the user's cache. The first caller to want it runs `fill(empty_folder)`."""
    folder = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / f"{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                unfinished = Path(scratch) / name
                unfinished.mkdir()
                fill(unfinished)
                unfinished.rename(folder)
    return folder


def maven(folder, *arguments):
    subprocess.run(["mvn", "--quiet", "--batch-mode", *arguments], cwd=folder, check=True)


def classpath(*artifacts):
    """The class path of some `group:name:version` artifacts and all that they depend on."""

    def download(folder):
        dependencies = "".join(DEPENDENCY.format(*artifact.split(":")) for artifact in artifacts)
        (folder / "pom.xml").write_text(POM.format(dependencies))
        maven(folder, "dependency:copy-dependencies", "-DoutputDirectory=.")

    digest = hashlib.sha256(" ".join(artifacts).encode()).hexdigest()[:8]
    return str(cached(f"{artifacts[0].split(':')[1]}-{digest}", download) / "*")


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Server:
    """A process that listens on a loopback port, and can be stopped and started again."""

    def __init__(self, command, port, log):
        self.command = command
        self.port = port
        self.log = log
        self.process = None

    def launch(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, cwd=self.log.parent)

    def wait_until_listening(self, seconds=120):
        deadline = time.monotonic() + seconds
        while self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return
            time.sleep(0.1)
        self.kill()
        raise RuntimeError(f"The server did not start:\n{self.log.read_text()[-3000:]}")

    def start(self):
        self.launch()
        self.wait_until_listening()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()
