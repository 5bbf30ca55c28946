"""Imports an editable install's compiled modules, as long as their source is what it was at the build.

They lie in the environment and not in the checkout, so a stale one can never shadow an edit. They call each
other directly, so one edit turns them all off until `make` builds again. TAILRACE_COMPILE=never does too.
"""

import os
import sys
from functools import cache
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import spec_from_file_location
from pathlib import Path

HERE = Path(__file__).parent


@cache
def _is_current():
    checkout = Path(sys.modules["worker"].__file__).parent.parent
    for built in (HERE / "sources").rglob("*.py"):
        source = checkout / built.relative_to(HERE / "sources")
        if not source.exists() or source.read_bytes() != built.read_bytes():
            return False
    return os.environ.get("TAILRACE_COMPILE") != "never"


class CompiledFinder:
    @staticmethod
    def find_spec(name, path=None, target=None):
        if not name.startswith("worker."):
            return None
        file = HERE / "lib" / (name.replace(".", "/") + EXTENSION_SUFFIXES[0])
        return spec_from_file_location(name, file) if file.exists() and _is_current() else None


sys.meta_path.insert(0, CompiledFinder)
