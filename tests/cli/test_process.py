"""What only a process of its own can show."""

import os
import subprocess
import sys

import pytest

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
SLOW_TO_IMPORT = {"confluent_kafka", "prometheus_client", "structlog", "httpx", "fastavro", "rich"}
MAIN = "from worker.cli.main import program; program()"


@pytest.mark.parametrize(
    "arguments",
    [["preview", "p.yaml"], ["explain", "p.yaml"], ["test", "p.yaml"], ["eval", "'李娜'"], ["check", "bad.yaml"]],
    ids=lambda arguments: arguments[0],
)  # fmt: skip
def test_an_offline_command_works_in_an_ascii_locale_and_imports_no_client(pipeline, tmp_path, arguments):
    pipeline("steps: [field_adder: {field: who, value: 李娜}]")
    pipeline("李娜: 1", "bad.yaml")
    (tmp_path / "p.test.yaml").write_text("cases: [{name: 李娜, input: {value: {}}, outputs: []}]")
    ended = subprocess.run(
        [sys.executable, "-X", "importtime", "-c", MAIN, *arguments],
        input=b"{}",
        capture_output=True,
        cwd=tmp_path,
        env=os.environ | ASCII_LOCALE,
    )
    assert "李娜" in (ended.stdout + ended.stderr).decode()
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.decode().splitlines()}
    assert "typer" in imported
    assert not imported & SLOW_TO_IMPORT


def test_an_object_that_hangs_at_its_end_does_not_keep_the_process(tmp_path):
    (tmp_path / "stuck.py").write_text(
        "import atexit, time\n"
        "class Client:\n"
        "    def __del__(self, sleep=time.sleep): sleep(600)\n"
        "client = Client()\n"
        "atexit.register(print, 'tidied')\n"
    )
    ended = subprocess.run(
        [sys.executable, "-c", MAIN, "eval", "1 + 1"],
        capture_output=True,
        text=True,
        cwd=tmp_path,
        env=os.environ | {"TAILRACE_PLUGINS": "stuck"},
        timeout=60,
    )
    assert (ended.returncode, ended.stdout.split()[0], ended.stdout.split()[-1]) == (0, "2", "tidied")
