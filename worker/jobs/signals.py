"""Stops a command on SIGTERM or Ctrl-C."""

import os
import signal
import socket
import threading

from worker.delivery.runtime import Runtime
from worker.monitoring.logs import log

# With Kafka down, the client's calls can block for minutes. Exiting during one is as safe as any crash.
GRACE_SECONDS = 10


def stop_on_signals(runtime: Runtime, status: int) -> None:
    """Asks for a stop at the next pause, and exits with `status` if that is too long in coming."""
    # A thread listens, since Python runs handlers only once the main thread is back from the client.
    listener, bell = socket.socketpair()
    bell.setblocking(False)
    signal.set_wakeup_fd(bell.detach())
    for number in (signal.SIGTERM, signal.SIGINT):
        # A handler that raised would lose the messages that the client was handing over.
        signal.signal(number, lambda *_: None)

    def listen() -> None:
        listener.recv(1)
        runtime.retrier.stopping = True
        listener.settimeout(GRACE_SECONDS)
        try:
            while listener.recv(1)[0] != signal.SIGINT:
                pass
        except TimeoutError:
            log.warning("stopping without waiting any longer; what is not committed will be read again")
        os._exit(status)

    threading.Thread(target=listen, name="signals", daemon=True).start()
