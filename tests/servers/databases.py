"""Real PostgreSQL and Valkey servers, which a test may stop, hang and start again."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import psycopg
import redis

from tests.servers.certificates import issue
from tests.servers.client import eventually
from tests.servers.java import Server, free_port
from tests.servers.kafka import has_docker, unavailable

PASSWORD = "CANARY-password"


class LocalDatabase(Server):
    """A server from this machine's programs. It also speaks TLS, under the CA in `ca`."""

    def __init__(self, command, port, folder, user=None):
        super().__init__(command, port, folder / "server.log")
        self.user, self.ca = user, folder / "ca.pem"

    def launch(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, cwd=self.log.parent, user=self.user
            )

    def stop(self):
        self.process.send_signal(signal.SIGINT)  # Both save their data and end their sessions.
        self.process.wait()

    def hang(self):
        self._signal_all(signal.SIGSTOP)

    def resume(self):
        self._signal_all(signal.SIGCONT)

    def kill(self):
        self._signal_all(signal.SIGKILL)
        self.process.wait()

    def _signal_all(self, number):
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(self.process.pid)
            for process in (parent, *parent.children()):
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(number)


class DatabaseContainer:
    """As LocalDatabase, without TLS. Its port stays the same through a restart."""

    ca = None

    def __init__(self, image, inner_port, command=None, **environment):
        from testcontainers.core.container import DockerContainer

        self.port = free_port()
        container = DockerContainer(image).with_bind_ports(inner_port, self.port).with_envs(**environment)
        wrapped = (container.with_command(command) if command else container).start().get_wrapped_container()
        self.start, self.stop, self.hang, self.resume = (
            wrapped.start,
            wrapped.stop,
            wrapped.pause,
            wrapped.unpause,
        )
        self.kill = container.stop


def _program(name):
    """Debian keeps PostgreSQL's programs off the path."""
    return shutil.which(name) or max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None)


def _local_postgres(folder):
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
    issue(folder, "server")
    (folder / "password").write_text(PASSWORD)
    for path in (folder, *folder.iterdir()):
        path.chmod(0o700 if path == folder else 0o600)
        if user:
            shutil.chown(path, user)
    initdb = [_program("initdb"), "-D", "data", "-U", "test", "-A", "scram-sha-256", "--pwfile=password"]
    subprocess.run(
        [*initdb, "-E", "UTF8", "--no-locale", "--no-sync"],
        cwd=folder,
        user=user,
        check=True,
        capture_output=True,
    )
    tls = ["--ssl=on", f"--ssl_cert_file={folder}/server.pem", f"--ssl_key_file={folder}/server.pem"]
    command = [
        _program("postgres"),
        "-D",
        "data",
        "-h",
        "127.0.0.1",
        "-p",
        str(port := free_port()),
        "-k",
        "",
        "-F",
    ]
    return LocalDatabase([*command, *tls], port, folder, user)


def _local_valkey(folder):
    issue(folder, "server")
    port, tls_port = free_port(), free_port()
    options = f"--bind 127.0.0.1 --port {port} --requirepass {PASSWORD} --dir . --tls-port {tls_port} "
    options += "--tls-cert-file server.pem --tls-key-file server.pem --tls-auth-clients no"
    server = LocalDatabase([_program("valkey-server"), *options.split()], port, folder)
    server.tls_port = tls_port
    return server


@contextmanager
def _running(program, local, container):
    with tempfile.TemporaryDirectory(prefix="tailrace-database-") as folder:
        if _program(program):
            server = local(Path(folder))
        elif has_docker():
            server = container()
        else:
            unavailable(f"This needs a database: put {program} on the PATH, or start Docker.")
        try:
            server.start()
            yield server
        finally:
            server.kill()


@contextmanager
def postgres():
    """The server has a `url`, and `client` is connected to it."""

    def container():
        return DatabaseContainer("postgres:18", 5432, POSTGRES_USER="test", POSTGRES_PASSWORD=PASSWORD)

    def connected():
        with suppress(psycopg.OperationalError):
            return psycopg.connect(server.url, autocommit=True)

    with _running("initdb", _local_postgres, container) as server:
        server.url = f"postgresql://test:{PASSWORD}@127.0.0.1:{server.port}/postgres"
        with eventually(connected) as server.client:
            yield server


@contextmanager
def valkey():
    """The server has a `url`, and `client` is connected to it."""

    def container():
        return DatabaseContainer("valkey/valkey:9", 6379, f"valkey-server --requirepass {PASSWORD}")

    def answers():
        with suppress(redis.ConnectionError):
            return server.client.ping()

    with _running("valkey-server", _local_valkey, container) as server:
        server.url = f"redis://:{PASSWORD}@127.0.0.1:{server.port}"
        with redis.Redis.from_url(server.url) as server.client:
            eventually(answers)
            yield server
