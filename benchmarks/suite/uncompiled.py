"""The race as installed without a C compiler. Target: a mean of 0.5. Quick after race."""

import shutil
import tempfile
from pathlib import Path

import worker
from benchmarks.contenders import tailrace
from benchmarks.racing import race


def run(bench):
    with tempfile.TemporaryDirectory() as folder:
        # The source alone, ahead of the installed package.
        compiled = shutil.ignore_patterns("*.so", "*.pyd")
        shutil.copytree(Path(worker.__file__).parent, Path(folder, "worker"), ignore=compiled)
        race(bench, lambda workload: tailrace(workload.pipeline, "Without a compiler", PYTHONPATH=folder))
