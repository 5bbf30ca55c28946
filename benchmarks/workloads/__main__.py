"""Prints a workload's records, one a line."""

import argparse
import sys

from benchmarks.workloads import WORKLOADS, tidy, untidy

parser = argparse.ArgumentParser(prog="python -m benchmarks.workloads", description=__doc__)
parser.add_argument("name", choices=WORKLOADS)
parser.add_argument("count", type=int)
parser.add_argument("--untidy", action="store_true", help=untidy.__doc__)
options = parser.parse_args()
values = WORKLOADS[options.name].values(options.count, untidy if options.untidy else tidy)
sys.stdout.buffer.writelines(value + b"\n" for value in values)
