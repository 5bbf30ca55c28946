"""Starts `tailrace` as a fork of a process that has already imported it, which saves most of a second of CPU.

A fork is a process like any other, with its own arguments, environment, signals and exit status.
This file is also the server's script, so it imports nothing from the tests.
"""

import gc
import os
import signal
import subprocess
import sys
import threading
import time
from importlib import import_module
from itertools import count
from multiprocessing import Pipe
from multiprocessing.connection import Connection

PRELOADED = ("cli.main", "cli.run", "cli.check", "cli.offsets", "cli.purge", "cli.replay")


class ForkServer:
    """The parent of the forks. It starts when it is first asked, and ends with this process."""

    def __init__(self, environment):
        self._environment = environment
        self._lock = threading.Lock()
        self._connection = None
        self._numbers = count()

    def fork(self, command, environment, folder, out, err):
        """`out` and `err` are the paths of files."""
        return Fork(self, command, self._ask("fork", command, environment, folder, out, err))

    def exit_status(self, pid):
        return self._ask("exit_status", pid)

    def _ask(self, *request):
        with self._lock:
            self._connection = self._connection or self._start()
            # A test's timeout may interrupt the wait for an answer, so each bears its request's number.
            self._connection.send((number := next(self._numbers), *request))
            while (answer := self._connection.recv())[0] != number:
                pass
            return answer[1]

    def _start(self):
        ours, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", __file__, str(theirs.fileno())],
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
            )
        return ours


class Fork:
    """A forked process, with as much of `subprocess.Popen` as the tests use."""

    def __init__(self, server, args, pid):
        self._server, self.args, self.pid = server, args, pid
        self.returncode = None
        self._lock = threading.Lock()

    def poll(self):
        with self._lock:
            if self.returncode is None:
                self.returncode = self._server.exit_status(self.pid)
            return self.returncode

    def wait(self, timeout=None):
        began = time.monotonic()
        while self.poll() is None:
            if timeout is not None and time.monotonic() - began > timeout:
                raise subprocess.TimeoutExpired(self.args, timeout)
            time.sleep(0.02)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _serve(connection):
    """Returns only in a fork, with what that was asked to run."""
    while True:
        try:
            number, verb, *arguments = connection.recv()
        except EOFError:
            os._exit(0)
        if verb == "exit_status":
            has_ended, status = os.waitpid(*arguments, os.WNOHANG)
            connection.send((number, os.waitstatus_to_exitcode(status) if has_ended else None))
        elif pid := os.fork():
            connection.send((number, pid))
        else:
            return arguments


def _become(command, environment, folder, out, err):
    for stream, path in ((sys.stdout, out), (sys.stderr, err)):
        with path.open("wb") as file:
            os.dup2(file.fileno(), stream.fileno())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = [*map(str, command)]
    sys.orig_argv = [sys.executable, *sys.argv]


def main():
    gc.disable()
    for name in PRELOADED:
        import_module(f"worker.{name}")
    gc.freeze()  # A fork's collector would touch these objects, and so copy their pages.
    gc.enable()
    with Connection(int(sys.argv[1])) as connection:
        _become(*_serve(connection))
    sys.modules["worker.cli.main"].program()


if __name__ == "__main__":
    main()
