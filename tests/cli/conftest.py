import io
import os
import sys
from typing import NamedTuple

import pytest

from tests.offline import SECRET
from worker.cli.main import main


class Ended(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def tailrace(monkeypatch, capfd, tmp_path):
    """Runs the command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith("TAILRACE_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("TAILRACE_HASH_SECRET", SECRET.decode())
    monkeypatch.setenv("COLUMNS", "200")

    def run(*arguments, stdin=""):
        monkeypatch.setattr(sys, "argv", ["tailrace", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        with pytest.raises(SystemExit) as exited:
            main()
        return Ended(exited.value.code, *capfd.readouterr())

    return run


@pytest.fixture
def pipeline(tmp_path):
    def write(text, name="p.yaml"):
        (tmp_path / name).write_text(f"name: p\ninput: {{topic: in}}\noutputs: [{{topic: out}}]\n{text}\n")
        return name

    return write
