"""Hatchling's build hook: adds the modules of modules.txt to the wheel, compiled.

If they cannot be compiled, the wheel is pure Python. TAILRACE_COMPILE=required makes that an error, and
TAILRACE_COMPILE=never asks for it. Under TAILRACE_COMPILE=profiled, a build without GCC's profile fails too.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

HERE = Path(__file__).parent
EDITABLE = "_tailrace_editable"


class CompileHook(BuildHookInterface):
    def initialize(self, version, build_data):
        self._directory = Path(tempfile.mkdtemp(prefix="tailrace-build-"))
        if not self._compile():
            return
        build_data.update(pure_python=False, infer_tag=True)
        if version != "editable":
            build_data["force_include"][str(self._directory / "lib" / "worker")] = "worker"
            return
        (self._directory / "start.pth").write_text(f"import {EDITABLE}\n")
        build_data["force_include_editable"] = {
            str(HERE / "editable.py"): f"{EDITABLE}/__init__.py",
            str(self._directory / "start.pth"): f"{EDITABLE}.pth",
            str(self._directory / "lib"): f"{EDITABLE}/lib",
            str(self._directory / "sources"): f"{EDITABLE}/sources",
        }

    def finalize(self, version, build_data, artifact_path):
        shutil.rmtree(self._directory)

    def _compile(self):
        wish = os.environ.get("TAILRACE_COMPILE")
        if wish == "never":
            return False
        sources = (HERE / "modules.txt").read_text().split()
        command = [sys.executable, HERE / "compile.py", self._directory, *sources]
        if subprocess.run(command, cwd=self.root, check=wish in ("required", "profiled")).returncode == 0:
            return True
        self.app.display_warning("Tailrace could not be compiled. It gives the same results, more slowly.")
        return False
