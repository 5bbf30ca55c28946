"""Every answer recorded from Spark is Tailrace's answer too."""

import json
from collections import defaultdict
from pathlib import Path

import pytest

from tools.spark.compare import Kind, judge


def recorded_cases():
    groups = defaultdict(list)
    for file in sorted((Path(__file__).parent / "cases").glob("*.jsonl")):
        for line in file.read_bytes().splitlines():
            case = json.loads(line)
            groups[f"{file.stem} {case.get('group', '')}".strip()].append(case)
    return groups


GROUPS = recorded_cases()


def agrees(case, verdict):
    if "our_error" in case:
        return verdict.kind is Kind.OTHER_ERROR and case["our_error"] in verdict.answer
    return verdict.kind is Kind.SAME


@pytest.mark.parametrize("group", GROUPS)
def test_gives_what_spark_gave(group):
    differences = [
        f"{case['expr']} on {case.get('rows') or case['record']}: "
        f"Spark {case.get('json') or case['error']}, we {verdict.answer}"
        for case in GROUPS[group]
        if not agrees(case, verdict := judge(case))
    ]
    assert not differences, "\n".join(differences)
