"""The race on shuffled keys, spaces and escapes. It takes as long as the race."""

from benchmarks.contenders import tailrace_on
from benchmarks.racing import race
from benchmarks.workloads import untidy


def run(bench):
    race(bench, tailrace_on, untidy)
