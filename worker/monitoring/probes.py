"""The HTTP port: /metrics, /healthz and /readyz."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, ProcessCollector, generate_latest

from worker.monitoring.health import Health
from worker.monitoring.metrics import Metrics


class ProbeServer(ThreadingTCPServer):
    """Takes its port when made, raising OSError if it cannot."""

    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, host: str, port: int, metrics: Metrics, health: Health) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), _Handler)
        self.port = self.server_address[1]
        self.metrics = metrics
        self.probes = {"/healthz": health.why_not_alive, "/readyz": health.why_not_ready}
        metrics.ready.read = lambda: [((), not health.why_not_ready())]
        ProcessCollector(registry=metrics.registry)

    @contextmanager
    def serving(self) -> Iterator[None]:
        threading.Thread(target=self.serve_forever, args=(0.2,), name="probes", daemon=True).start()
        try:
            yield
        finally:
            self.shutdown()
            self.server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A prober that hangs up early is no news."""


class _Handler(BaseHTTPRequestHandler):
    server: ProbeServer
    timeout = 10

    def do_GET(self) -> None:
        path = self.path.partition("?")[0]
        if path == "/metrics":
            self._answer(
                HTTPStatus.OK, generate_latest(self.server.metrics.registry), CONTENT_TYPE_PLAIN_0_0_4
            )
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
        """Probes come every few seconds, and would drown the log."""
