"""Installed as its users install it, far from the checkout. The git URL gives the last commit."""

import os
import sys
import tomllib

import pytest

from tests.deploy.tools import ROOT, run

VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
URL = f"git+file://localhost{ROOT}"  # An older pip wants a host.
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith(("TAILRACE_", "PYTHON"))
}

pytestmark = pytest.mark.timeout(1800)


@pytest.fixture
def installed(tmp_path):
    """Runs a program of a new virtual environment."""
    run(sys.executable, "-m", "venv", tmp_path / "venv")

    def call(name, *arguments, **variables):
        return run(tmp_path / "venv" / "bin" / name, *arguments, cwd=tmp_path, env=ENVIRONMENT | variables)

    return call


def assert_it_works(installed, reader, *, has_extras):
    assert installed("tailrace", "--version") == f"tailrace {VERSION} (JSON reader: {reader})\n"
    assert "records a second" in installed("tailrace", "demo")
    assert ("psycopg" in installed("pip", "freeze")) == has_extras


def test_a_wheel_that_was_built_with_a_compiler(installed, tmp_path):
    installed("pip", "wheel", "--no-deps", ROOT)
    [wheel] = tmp_path.glob("*.whl")
    for extras in ("", "[all]"):
        installed("pip", "install", "--no-compile", f"{wheel}{extras}")
        assert_it_works(installed, "sparse, compiled", has_extras=bool(extras))


def test_a_git_url_without_a_compiler(installed, tmp_path):
    installed("pip", "install", "--no-compile", URL, CC=str(tmp_path / "missing"))
    assert_it_works(installed, "whole-record, pure Python", has_extras=False)
    installed("pip", "install", "--no-compile", f"tailrace[all] @ {URL}", TAILRACE_COMPILE="never")
    assert_it_works(installed, "whole-record, pure Python", has_extras=True)
