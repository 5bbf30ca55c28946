"""What only a process of its own can show."""

import os
import subprocess
import sys

import pytest

ASCII_LOCALE = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
SLOW_TO_IMPORT = {"confluent_kafka", "prometheus_client", "structlog", "httpx", "fastavro", "rich"}
MAIN = "from worker.cli.main import main; main()"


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
