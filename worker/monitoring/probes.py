"""Serves /metrics, /healthz and /readyz over HTTP."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Protocol

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.registry import Collector

from worker.config.settings import Settings
from worker.monitoring.logs import log
from worker.records.errors import SettingsError


class Probed(Protocol):
    """What the probes ask. Each method returns reasons, and an empty list means that all is well."""

    def why_not_alive(self) -> list[str]: ...
    def why_not_ready(self) -> list[str]: ...


@contextmanager
def serve_probes(settings: Settings, metrics: Collector, health: Probed) -> Iterator[None]:
    # Unless the port was chosen, a second worker on the same machine takes any other.
    ports = [settings.http_port] if "http_port" in settings.model_fields_set else [settings.http_port, 0]
    for port in ports:
        try:
            server = ProbeServer(settings.http_host, port, metrics, health)
            break
        except OSError as error:
            problem = f"cannot listen on {settings.http_host}:{port}: {error.strerror}"
    else:
        raise SettingsError(f"{problem}; set TAILRACE_HTTP_HOST or TAILRACE_HTTP_PORT")
    log.info("serving /metrics, /healthz and /readyz", host=settings.http_host, port=server.port)
    with server.serving():
        yield


class ProbeServer(ThreadingTCPServer):
    """The HTTP server. It binds its port when it is made, and raises OSError if it cannot."""

    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, host: str, port: int, metrics: Collector, health: Probed) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.port = self.server_address[1]
        self.metrics = metrics
        self.probes = {"/healthz": health.why_not_alive, "/readyz": health.why_not_ready}

    @contextmanager
    def serving(self) -> Iterator[None]:
        threading.Thread(target=self.serve_forever, args=(0.2,), name="probes", daemon=True).start()
        try:
            yield
        finally:
            self.shutdown()
            self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Ignores errors, since a prober that hangs up early is no news."""


class _Handler(BaseHTTPRequestHandler):
    server: ProbeServer
    timeout = 10

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == "/metrics":
            self._answer(HTTPStatus.OK, generate_latest(self.server.metrics), CONTENT_TYPE_PLAIN_0_0_4)
        elif path not in self.server.probes:
            self._answer(HTTPStatus.NOT_FOUND, b"Try /metrics, /healthz or /readyz.\n")
        elif reasons := self.server.probes[path]():
            self._answer(
                HTTPStatus.SERVICE_UNAVAILABLE, "".join(f"{reason}\n" for reason in reasons).encode()
            )
        else:
            self._answer(HTTPStatus.OK, b"ok\n")

    def _answer(self, status: HTTPStatus, body: bytes, kind: str = "text/plain; charset=utf-8") -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        """Logs nothing, since probes come every few seconds and would drown the log."""
