"""One file for each benchmark, found by itself.

Its docstring's first line says what it measures, and `run(bench)` prints the figures. `benchmarks/bench.py`
has what `bench` offers.
"""
