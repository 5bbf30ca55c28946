"""Serves the studio on loopback until it is interrupted."""

import logging
import secrets
import signal
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import closing, suppress
from functools import partial
from queue import SimpleQueue
from wsgiref.types import StartResponse, WSGIEnvironment

from waitress.server import create_server

from worker.records.errors import SetupError
from worker.studio.app import HOST, application
from worker.studio.workspace import Project, Workspace


def serve(project: Project, port: int) -> None:
    """Requests take turns on the main thread: an engine is not thread-safe, and Kafka's setup needs it."""
    token, workspace = secrets.token_urlsafe(24), Workspace(project)
    app = application(workspace, token)
    requests = SimpleQueue[tuple[Callable[[], Iterable[bytes]], Future[Iterable[bytes]]]]()

    def hand_over(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        answer = Future[Iterable[bytes]]()
        requests.put((partial(app, environ, start_response), answer))
        return answer.result()

    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        server = create_server(hand_over, host=HOST, port=port)
    except OSError as error:
        raise SetupError(f"port {port} cannot be used ({error.strerror}); leave out --port") from None
    threading.Thread(target=server.run, name="studio", daemon=True).start()
    with suppress(KeyboardInterrupt), closing(workspace):
        _end_on_signals()
        print(f"http://{HOST}:{server.effective_port}/{token}/", flush=True)
        while True:
            respond, answer = requests.get()
            answer.set_result(respond())
            _end_on_signals()


def _end_on_signals() -> None:
    """Takes the signals back from a connection to Kafka, which would wait for a worker's next pause."""
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
