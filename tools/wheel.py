"""Builds compiled wheels for this machine's architecture into dist: `python -m tools.wheel [PYTHON...]`.

The release workflow builds in manylinux containers. This takes the same settings from pyproject.toml and
needs no container: micromamba fetches each Python, and a compiler that links against the same old glibc.
"""

import argparse
import os
import platform
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent
SETTINGS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["cibuildwheel"]
PYTHONS = [f"3.{build.removeprefix('cp3').removesuffix('-*')}" for build in SETTINGS["build"]]
DEFAULT_PYTHONS = [PYTHONS[-1], PYTHONS[0]]
CONDA_PLATFORMS = {"x86_64": "linux-64", "aarch64": "linux-aarch64"}
# These could tie a wheel to this machine, as -march=native does. The compiler's default is any CPU.
COMPILER_VARIABLES = ("CFLAGS", "CPPFLAGS", "LDFLAGS", "LDSHARED", "CPATH", "LIBRARY_PATH", "PYTHONPATH")


def run(*command: str | Path, env: dict[str, str] | None = None) -> None:
    subprocess.run(command, check=True, cwd=ROOT, env=env)


def manylinux() -> str:
    return str(SETTINGS[f"manylinux-{platform.machine()}-image"])


def toolchain(python: str) -> Path:
    """The folder with the programs that build for this Python, which are fetched once."""
    prefix = ROOT / ".cache" / "wheel" / f"{python}-{manylinux()}"
    if not (prefix / "bin" / "auditwheel").exists():
        target = CONDA_PLATFORMS[platform.machine()]
        glibc = manylinux().removeprefix("manylinux_").replace("_", ".")
        compiler = [f"gcc_impl_{target}=14", f"sysroot_{target}={glibc}"]
        create = ["micromamba", "create", "--yes", "--quiet", "--override-channels", "--channel=conda-forge"]
        run(*create, f"--prefix={prefix}", f"python={python}", *compiler, "auditwheel", "patchelf", "wheel")
    return prefix / "bin"


def build(programs: Path, folder: Path) -> Path:
    """Compiles with the locked versions of the build tools."""
    environment = {name: value for name, value in os.environ.items() if name not in COMPILER_VARIABLES}
    environment |= SETTINGS["linux"]["environment"]
    environment["CC"] = str(programs / f"{platform.machine()}-conda-linux-gnu-gcc")
    run(programs / "python", "-m", "venv", folder / "venv", env=environment)
    pip = [folder / "venv" / "bin" / "python", "-m", "pip", "--quiet", "--disable-pip-version-check"]
    locks = ["--requirement=requirements/build.txt", "--requirement=requirements/runtime.txt"]
    run(*pip, "install", "--no-compile", "--require-hashes", *locks, env=environment)
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", f"--wheel-dir={folder}", ".", env=environment)
    return next(folder.glob("*.whl"))


def repair(programs: Path, wheel: Path) -> None:
    """Fails if the wheel needs a newer glibc than its tag allows."""
    unpacked = wheel.parent / "unpacked"
    run(programs / "wheel", "unpack", f"--dest={unpacked}", wheel)
    # The compiler adds its own folder to each module's search path for libraries, and auditwheel leaves that.
    run(programs / "patchelf", "--remove-rpath", *unpacked.rglob("*.so"))
    run(programs / "wheel", "pack", f"--dest-dir={wheel.parent}", *unpacked.iterdir())
    tag = [f"--plat={manylinux()}_{platform.machine()}", "--only-plat"]
    environment = os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    run(programs / "auditwheel", "repair", *tag, "--wheel-dir=dist", wheel, env=environment)


def main() -> None:
    parser = argparse.ArgumentParser(prog="make wheel", description=__doc__)
    parser.add_argument("pythons", nargs="*", metavar="PYTHON", help=f"any of {', '.join(PYTHONS)}")
    pythons = parser.parse_args().pythons or DEFAULT_PYTHONS
    if not set(pythons) <= set(PYTHONS):
        parser.error(f"choose from {', '.join(PYTHONS)}")
    if sys.platform != "linux" or platform.machine() not in CONDA_PLATFORMS or not shutil.which("micromamba"):
        sys.exit(
            "This needs micromamba, and Linux on x86 or ARM. `pip wheel .` builds for this machine alone."
        )
    for python in pythons:
        print(f"Building the wheel for Python {python}, which takes a few minutes", flush=True)
        programs = toolchain(python)
        folder = programs.parent / "build"
        shutil.rmtree(folder, ignore_errors=True)
        repair(programs, build(programs, folder))


if __name__ == "__main__":
    main()
