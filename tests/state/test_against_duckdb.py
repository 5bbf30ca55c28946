"""Windows are DuckDB's, across changes of daylight saving. tools/record_windows.py recorded its answers."""

import json
from pathlib import Path

import pytest

from tests.state.support import NOON, Stream

CASES = json.loads(Path(__file__).with_name("duckdb_windows.json").read_text())["cases"]


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['zone']}-{case['every']}")
def test_records_fall_into_the_same_windows(case):
    step = {"aggregate": {"every": case["every"], "late": "drop", "fields": {"n": "count(*)"}}}
    stream = Stream({"steps": [step], "timezone": case["zone"]})
    stream.send(*[((time - NOON) / 1000, {}) for time in range(*case["times"])]).end()
    starts = [timestamp for *_, timestamp in stream.messages["out"]]
    assert sorted(map(list, zip(starts, stream.column("n"), strict=True))) == case["starts_and_counts"]
