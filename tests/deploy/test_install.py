"""Installed as its users install it, far from the checkout. The git URL gives the last commit."""

import os
import sys
import tomllib
from platform import machine

import pytest

from tests.deploy.tools import ROOT, run
from tools.wheel import DEFAULT_PYTHONS, manylinux, toolchain

VERSION = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
URL = f"git+file://localhost{ROOT}"  # An older pip wants a host.
THIS_PYTHON = f"3.{sys.version_info.minor}"
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith(("TAILRACE_", "PYTHON"))
}

pytestmark = pytest.mark.timeout(1800)


def environment(folder, python=sys.executable):
    """Gives a function that runs a program of a new virtual environment."""
    run(python, "-m", "venv", folder / "venv", env=ENVIRONMENT)

    def call(name, *arguments, **variables):
        return run(folder / "venv" / "bin" / name, *arguments, cwd=folder, env=ENVIRONMENT | variables)

    return call


def assert_it_works(installed, reader, *, has_extras):
    assert installed("tailrace", "--version") == f"tailrace {VERSION} (JSON reader: {reader})\n"
    assert "records a second" in installed("tailrace", "demo")
    assert ("psycopg" in installed("pip", "freeze")) == has_extras


@pytest.mark.parametrize("python", DEFAULT_PYTHONS)
def test_a_wheel_needs_no_compiler(python, tmp_path):
    """TEST_WHEELS names a folder with wheels that are built already."""
    if not (folder := os.environ.get("TEST_WHEELS")):
        run("make", "wheel", f"ARGS={python}", cwd=ROOT)
    tag = f"cp{python.replace('.', '')}"
    wheel = ROOT / (folder or "dist") / f"tailrace-{VERSION}-{tag}-{tag}-{manylinux()}_{machine()}.whl"
    programs = toolchain(python)
    # Where there is one, a Python other than the one that built the wheel.
    installed = environment(tmp_path, sys.executable if python == THIS_PYTHON else programs / "python")
    for extras in ("", "[all]"):
        installed("pip", "install", "--no-compile", "--only-binary=:all:", f"{wheel}{extras}")
        assert_it_works(installed, "sparse, compiled", has_extras=bool(extras))
    [library] = tmp_path.glob("venv/lib/python3.*/site-packages/worker/compiled*.so")
    assert run(programs / "patchelf", "--print-rpath", library).strip() == ""


def test_a_git_url_with_a_compiler(tmp_path):
    installed = environment(tmp_path)
    installed("pip", "install", "--no-compile", URL)
    assert_it_works(installed, "sparse, compiled", has_extras=False)
    installed("pip", "install", "--no-compile", "tailrace[all]")
    assert_it_works(installed, "sparse, compiled", has_extras=True)


def test_a_git_url_without_a_compiler(tmp_path):
    installed = environment(tmp_path)
    installed("pip", "install", "--no-compile", URL, CC=str(tmp_path / "missing"))
    assert_it_works(installed, "whole-record, pure Python", has_extras=False)
    installed("pip", "install", "--no-compile", f"tailrace[all] @ {URL}", TAILRACE_COMPILE="never")
    assert_it_works(installed, "whole-record, pure Python", has_extras=True)
