"""The race as installed without a C compiler. Target: a mean of 0.5. Quick after race."""

import os
import subprocess

from benchmarks.contenders import TAILRACE, tailrace_on
from benchmarks.racing import race

# A checkout then leaves its compiled modules unused.
UNCOMPILED = {"TAILRACE_COMPILE": "never"}


def run(bench):
    subprocess.run([TAILRACE, "--version"], env=os.environ | UNCOMPILED, check=True)  # It names the reader.
    race(bench, lambda workload: tailrace_on(workload, "Without a compiler", **UNCOMPILED))
