"""Supervises the processes of `run --workers N`: restarts them, and answers the health probes for all.

Each member is the same command, started again with its number and a socket to its parent. It reports over
that socket in place of serving HTTP, and stops when the socket closes.
"""

import os
import signal
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait

from worker.delivery.runtime import Runtime
from worker.jobs.members import MEMBER_VARIABLE, STOPPED_EARLY
from worker.jobs.signals import GRACE_SECONDS
from worker.monitoring.logs import log
from worker.monitoring.members import MemberReport, MemberReports
from worker.monitoring.probes import serve_probes

REPORT_SECONDS = 0.5
# A member that keeps dying young is started again ever more slowly, up to this.
LONGEST_RESTART_SECONDS = 10


def supervise(runtime: Runtime) -> int:
    """Runs the members.

    Returns the exit status of the first whose fault is final, or 0 once all have caught up.
    """
    settings = runtime.settings
    reports = MemberReports(settings.workers, settings.stall_seconds)
    # A name that outlasts a member lets its successor end its transaction at once.
    instance_id = settings.instance_id or uuid.uuid4().hex
    members = [_Member(number, instance_id, runtime, reports) for number in range(settings.workers)]
    with serve_probes(settings, reports, reports):
        try:
            while members:
                runtime.retrier.check()
                wait([listening.socket for listening in members if listening.socket], 0.1)
                for member in list(members):
                    if (status := member.poll()) is None or runtime.retrier.stopping:
                        continue
                    if status > 0 and status != STOPPED_EARLY:
                        log.error("a worker cannot go on, so all stop", worker=member.number)
                        return status
                    if status == 0:
                        members.remove(member)
                        reports.forget(member.number)
                    else:
                        member.restart_later(status)
        finally:
            _stop([member.process for member in members if member.process])
    return 0


class _Member:
    """One of the workers, through its restarts."""

    def __init__(self, number: int, instance_id: str, runtime: Runtime, reports: MemberReports) -> None:
        self.number = number
        self.process: subprocess.Popen[bytes] | None = None
        self.socket: Connection | None = None
        self._reports = reports
        self._start_at = self._delay = 0.0
        # The first member has the ids of a single worker, so it takes over from one.
        suffix = f".{number}" if number else ""
        self._flags = ["--instance-id", instance_id + suffix]
        self._environment = dict(os.environ)
        prefix = "KAFKA" if runtime.output_cluster is runtime.input_cluster else "OUTPUT_KAFKA"
        if static_id := runtime.output_cluster.clients.properties.get("group.instance.id"):
            self._environment[f"TAILRACE_{prefix}__GROUP_INSTANCE_ID"] = static_id + suffix

    def poll(self) -> int | None:
        """Starts the member when that is due, and takes its reports.

        Returns its exit status once it has ended.
        """
        if not self.process and time.monotonic() >= self._start_at:
            self._start()
        try:
            while self.socket and self.socket.poll():
                self._reports.update(self.number, self.socket.recv())
        except (EOFError, OSError):
            self.socket = None
        return self.process.poll() if self.process else None

    def restart_later(self, status: int) -> None:
        died_young = time.monotonic() - self._start_at < LONGEST_RESTART_SECONDS
        self._delay = min(2 * self._delay + 0.25, LONGEST_RESTART_SECONDS) if died_young else 0
        self._start_at, self.process, self.socket = time.monotonic() + self._delay, None, None
        self._reports.forget(self.number, "starting again")
        cause = int(signal.SIGTERM) if status == STOPPED_EARLY else -status
        log.warning("a worker has ended, and is started again", worker=self.number, signal=cause)

    def _start(self) -> None:
        self._start_at = time.monotonic()
        self.socket, theirs = Pipe()
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, *sys.orig_argv[1:], *self._flags],
                env=self._environment | {MEMBER_VARIABLE: f"{self.number} {theirs.fileno()}"},
                pass_fds=[theirs.fileno()],
            )


def _stop(processes: list[subprocess.Popen[bytes]]) -> None:
    deadline = time.monotonic() + GRACE_SECONDS - 1  # Ends before this process's own grace does.
    for process in processes:
        process.terminate()
    for process in processes:
        try:
            process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()


@contextmanager
def report_to_parent(runtime: Runtime) -> Iterator[None]:
    """Sends a member's metrics and health to its parent, in place of serving them over HTTP."""
    socket = Connection(int(os.environ[MEMBER_VARIABLE].split()[1]))
    health = runtime.health

    def report() -> None:
        with suppress(OSError):
            # The parent sends nothing, so there is something to read only once it is gone.
            while not socket.poll(REPORT_SECONDS):
                metrics = list(runtime.metrics.registry.collect())
                socket.send(MemberReport(metrics, health.why_not_alive(), health.why_not_ready()))
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=report, name="reports", daemon=True).start()
    yield
