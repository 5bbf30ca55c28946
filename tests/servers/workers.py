"""Runs the `tailrace` command as its users do: in a process of its own."""

import json
import os
import subprocess
import sys
import urllib.error
import urllib.request
from itertools import cycle
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.servers.client import eventually, unique
from tests.servers.fork_server import ForkServer

COMMAND = Path(sys.executable).with_name("tailrace")
SECRET = "correct-horse-battery-staple"


def _read_at_start(environment):
    """The variables that Python or a library might read before a fork could set them."""
    read_later = ("TAILRACE_", "PYTEST_", "COLUMNS")
    return {name: value for name, value in environment.items() if not name.startswith(read_later)}


os.environ["PYTHONFAULTHANDLER"] = "1"  # A worker that crashes in native code then prints its stacks.
_FORKS_ENVIRONMENT = _read_at_start(os.environ)
# Two take turns, so that a worker has another hash seed than the one before it, as it would in production.
_FORK_SERVERS = cycle([ForkServer(_FORKS_ENVIRONMENT), ForkServer(_FORKS_ENVIRONMENT)])


class Worker:
    """A running command. Its standard output and error go to files, so it never blocks on them."""

    def __init__(self, arguments, environment, folder, forks):
        self._out, self._err = folder / unique("stdout"), folder / unique("stderr")
        with self._out.open("wb") as out, self._err.open("wb") as err:
            if forks and sys.platform == "linux" and _read_at_start(environment) == _FORKS_ENVIRONMENT:
                server = next(_FORK_SERVERS)
                self.process = server.fork([COMMAND, *arguments], environment, folder, self._out, self._err)
                return
            self.process = subprocess.Popen(
                [COMMAND, *arguments],
                env=environment,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
            )

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def logs(self, event=""):
        """The JSON log lines whose `event` holds this text."""
        lines = [json.loads(line) for line in self.stderr.split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if event in line["event"]]

    def until(self, check, seconds=90):
        """Waits for `check()` to give something true. Fails at once if the worker exits first."""

        def while_alive():
            alive = self.process.poll() is None
            result = check()
            assert result or alive, f"The worker exited with {self.process.returncode}:\n{self.stderr}"
            return result

        try:
            return eventually(while_alive, seconds)
        except AssertionError as error:
            error.add_note(self.stderr[-3000:])
            raise

    def get(self, path):
        """The status and the text of an answer from the worker's HTTP port."""
        port = self.until(lambda: self.logs("serving"))[0]["port"]
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            with opener.open(f"http://127.0.0.1:{port}{path}", timeout=30) as answer:
                return answer.status, answer.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read().decode()

    def ready(self):
        self.until(lambda: self.get("/readyz")[0] == 200)
        return self

    def series(self, name):
        """A metric's values, by the tuple of their labels' values."""
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return {tuple(sample.labels.values()): sample.value for sample in samples}

    def metric(self, name):
        return sum(self.series(name).values())

    def exits(self, status=0, seconds=120):
        assert self.process.wait(seconds) == status, (
            f"Exit status {self.process.returncode}:\n{self.stderr[-3000:]}"
        )
        return self

    def stop(self):
        self.process.terminate()
        return self.exits(0)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Workers:
    """Starts commands against one broker. `log_level="debug"` sets TAILRACE_LOG_LEVEL.

    With `forks`, a command comes from a fork server where it can, and otherwise from the installed script.
    """

    def __init__(self, address, folder, forks=False):
        self.folder, self._forks = folder, forks
        self.settings = {"bootstrap_servers": address, "hash_secret": SECRET, "http_port": 0}
        self._started = []

    def pipeline(self, source, *outputs, **keys):
        """Writes a pipeline file, whose stem is its name and so its consumer group.

        The input and each output are a topic, or a whole mapping. `keys` are the file's other keys.
        """
        name = keys.pop("name", None) or unique("pipeline")
        source, *outputs = (
            each if isinstance(each, dict) else {"topic": each} for each in (source, *outputs)
        )
        file = self.folder / f"{name}.yaml"
        file.write_text(json.dumps({"name": name, "input": source, "outputs": outputs, **keys}, indent=1))
        return file

    def start(self, *arguments, **settings):
        """A setting of None is left unset."""
        environment = {name: value for name, value in os.environ.items() if not name.startswith("TAILRACE_")}
        for name, value in (self.settings | settings).items():
            if value is not None:
                environment[f"TAILRACE_{name.upper()}"] = str(value)
        self._started.append(Worker(arguments, environment, self.folder, self._forks))
        return self._started[-1]

    def catch_up(self, pipeline, *flags, status=0, **settings):
        return self.start("run", pipeline, "--until-caught-up", *flags, **settings).exits(status)

    def close(self):
        for worker in self._started:
            worker.kill()
