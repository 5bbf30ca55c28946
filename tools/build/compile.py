"""Compiles source files with mypyc: `python tools/build/compile.py DIRECTORY FILE...`.

The extension modules go to DIRECTORY/lib, and the generated C, which is worth reading, to DIRECTORY/c.
"""

import sys

from mypyc.build import mypycify
from setuptools import Distribution

# `make lint` checks the types. Here the dependencies may not be installed, and the result must not differ.
MYPY_OPTIONS = ["--config-file=", "--no-site-packages", "--ignore-missing-imports", "--follow-imports=silent"]


def compile_modules(directory: str, files: list[str]) -> None:
    extensions = mypycify(
        [*MYPY_OPTIONS, f"--cache-dir={directory}/mypy", *files],
        target_dir=f"{directory}/c",
        group_name="worker.compiled",
        debug_level="0",
    )
    if sys.platform == "linux":
        for extension in extensions:
            # Lets one compiled function be inlined in another.
            extension.extra_compile_args = [*extension.extra_compile_args, "-fno-semantic-interposition"]
    build = Distribution({"ext_modules": extensions}).get_command_obj("build_ext")
    build.build_lib, build.build_temp, build.parallel = f"{directory}/lib", f"{directory}/objects", True
    build.ensure_finalized()
    build.run()


if __name__ == "__main__":
    compile_modules(sys.argv[1], sys.argv[2:])
