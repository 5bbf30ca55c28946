"""Compiles source files with mypyc: `python tools/build/compile.py DIRECTORY FILE...`.

The extension modules go to DIRECTORY/lib, and the generated C, which is worth reading, to DIRECTORY/c.
"""

import copy
import os
import shutil
import subprocess
import sys
from pathlib import Path

from mypyc.build import mypycify
from setuptools import Distribution
from setuptools.errors import CCompilerError

HERE = Path(__file__).parent
# `make lint` checks the types. Here the result must not depend on what is installed.
MYPY_OPTIONS = ["--config-file=", "--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent"]
# The first lets one compiled function be inlined in another.
LINUX_FLAGS = ["-fno-semantic-interposition", "-fno-plt", "-Wno-error"]


def compile_modules(directory: Path, files: list[str]) -> None:
    # Copied first, so that a file which is edited during the build counts as changed.
    for file in files:
        (directory / "sources" / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, directory / "sources" / file)
    extensions = mypycify(
        [*MYPY_OPTIONS, f"--cache-dir={directory}/mypy", *files],
        target_dir=f"{directory}/c",
        group_name="worker.compiled",
        debug_level="0",
    )
    if sys.platform != "linux":
        build(directory, extensions, [])
        return
    try:
        build_with_profile(directory, extensions)
    except (CCompilerError, subprocess.SubprocessError):
        if os.environ.get("TAILRACE_COMPILE") == "profiled":
            raise
        print("Compiling without a profile, which takes GCC 10 and the dependencies.", file=sys.stderr)
        build(directory, extensions, LINUX_FLAGS)


def build_with_profile(directory: Path, extensions: list) -> None:
    """GCC first sees which branches are taken, which makes the engine a tenth faster."""
    library, *modules = extensions  # A module only imports its part of the library.
    build(directory, modules, [])
    flags = [*LINUX_FLAGS, "-flto=auto"]  # The library is one file, and this spreads it over the cores.
    build(directory, [library], [*flags, "-fprofile-generate"])
    shutil.copy(HERE / "editable.py", directory / "compiled_modules.py")
    subprocess.run([sys.executable, "-B", HERE / "training.py", directory], check=True, timeout=300)
    build(directory, [library], [*flags, "-fprofile-use", "-fprofile-partial-training"])


def build(directory: Path, extensions: list, flags: list[str]) -> None:
    extensions = copy.deepcopy(extensions)
    for extension in extensions:
        extension.extra_compile_args = [*extension.extra_compile_args, *flags]
        extension.extra_link_args = flags
    command = Distribution({"ext_modules": extensions}).get_command_obj("build_ext")
    command.build_lib, command.build_temp = f"{directory}/lib", f"{directory}/objects"
    command.parallel = command.force = True
    command.ensure_finalized()
    command.run()


if __name__ == "__main__":
    compile_modules(Path(sys.argv[1]).resolve(), sys.argv[2:])
