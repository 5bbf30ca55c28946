"""The running commands, and the faults that befall them. It finds their processes through Linux's /proc."""

import os
import signal
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

from tests.servers.client import eventually

TIMEOUT_SECONDS = 3  # Of both sessions and transactions.


def members(worker):
    """The process ids of the members of `--workers`."""
    pid = worker.process.pid
    with suppress(OSError):
        return [int(each) for each in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return []


def has_ended(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    return True


class Fleet:
    """`launch(number)` starts a command. Each fault takes the number of its victim, and a `Random`."""

    def __init__(self, launch):
        self.running = {}
        self.started = []
        self._launch = launch
        self._numbers = count()

    def start(self, number=None):
        number = next(self._numbers) if number is None else number
        self.running[number] = worker = self._launch(number)
        self.started.append(worker)

    def require_alive(self):
        for number, worker in list(self.running.items()):
            ended = worker.process.poll() is not None and self.running.get(number) is worker
            assert not ended, f"Worker {number} has ended by itself:\n{worker.stderr[-3000:]}"

    def are_ready(self):
        return all(worker.get("/readyz")[0] == 200 for worker in self.running.values())

    def dump_stacks(self):
        """Ends the workers. Under PYTHONFAULTHANDLER, each first writes every thread's stack to its log."""
        for worker in self.running.values():
            for pid in members(worker):
                os.kill(pid, signal.SIGABRT)
                time.sleep(0.5)  # They share a log.
            worker.process.send_signal(signal.SIGABRT)
            worker.process.wait()

    def kill(self, number, chance):
        """Of `--workers`, this kills the parent alone, which no member may outlive for long."""
        worker = self.running.pop(number)
        orphans = members(worker)
        worker.kill()
        eventually(lambda: all(map(has_ended, orphans)), 30)
        self.start(number)

    def kill_member(self, number, chance):
        os.kill(pid := chance.choice(members(self.running[number])), signal.SIGKILL)
        eventually(lambda: pid not in members(self.running[number]))

    def terminate(self, number, chance):
        self.running.pop(number).stop()
        self.start(number)

    def freeze(self, number, chance):
        worker = self.running[number]
        os.kill(pid := chance.choice(members(worker) or [worker.process.pid]), signal.SIGSTOP)
        time.sleep(TIMEOUT_SECONDS + chance.uniform(-1, 2))
        os.kill(pid, signal.SIGCONT)

    def scale_up(self, number, chance):
        self.start()

    def scale_down(self, number, chance):
        self.running.pop(number).stop()
