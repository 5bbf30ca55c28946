"""A Python loop that only copies, which shows what the client allows. Quick after race."""

from benchmarks.contenders import copy_loop
from benchmarks.racing import race


def run(bench):
    race(bench, lambda workload: copy_loop(), agree=False)
