"""Ten typical expressions against the Python that one would write by hand. Target: 3 times the cost.

Both sides are called with the same fields of the same events. The hand-written side gets them as plain
Python values, and checks for neither nulls, types nor overflow. The expression gets them as the worker's
decoder leaves them, so it also pays for parsing each double.
"""

import hashlib
import json
import random
import re
import statistics
import time
from collections import deque
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import starmap

from benchmarks.workloads import sensors
from worker.formats.json import decode_record, encode_value
from worker.records.paths import reader
from worker.sql.expression import Expression

EVENTS = 5_000
ROUNDS = 25

_LOCAL_PART = re.compile("^[^@]+")

BY_HAND: dict[str, Callable] = {
    "pressure * 100": lambda pressure: pressure * 100,
    "round(temperature * 1.8 + 32, 1)": lambda temperature: round(temperature * 1.8 + 32, 1),
    "status = 'ok' AND pressure > 1000": lambda status, pressure: status == "ok" and pressure > 1000,
    "CASE WHEN temperature > 80 THEN 'hot' WHEN temperature > 40 THEN 'warm' ELSE 'cold' END": (
        lambda temperature: "hot" if temperature > 80 else "warm" if temperature > 40 else "cold"
    ),
    "concat(upper(site.city), '-', site.id)": lambda city, number: f"{city.upper()}-{number}",
    "coalesce(substring(site.zip_code, 1, 2), 'none')": lambda code: "none" if code is None else code[:2],
    "regexp_replace(operator_email, '^[^@]+', '***')": lambda email: _LOCAL_PART.sub("***", email),
    "sha2(sensorId, 256)": lambda sensor: hashlib.sha256(sensor.encode()).hexdigest(),
    "date_format(timestamp_millis(timestamp), 'yyyy-MM-dd HH:mm')": (
        lambda millis: datetime.fromtimestamp(millis / 1000, UTC).strftime("%Y-%m-%d %H:%M")
    ),
    "array_contains(tags, 'calibrated')": lambda tags: "calibrated" in tags,
}


def nanoseconds(function: Callable, calls: list[list]) -> float:
    """CPU time for one call."""
    start = time.process_time()
    deque(starmap(function, calls), maxlen=0)
    return (time.process_time() - start) / len(calls) * 1e9


def compare(text: str, by_hand: Callable, events: list[dict]) -> tuple[float, float]:
    """The cost of the expression and that of the hand-written function, each in its best round."""
    expression = Expression(text)
    readers = [reader(names, case_sensitive=False) for names in expression.references]
    plain = [tuple(read(each) for read in readers) for each in events]
    decoded = [tuple(read(decode_record(json.dumps(each).encode())) for read in readers) for each in events]
    results = json.loads(encode_value([*starmap(expression.evaluate, decoded)]))
    agreeing = statistics.mean(map(lambda a, b: a == b, results, starmap(by_hand, plain)))
    # Not quite all: Python rounds a double's binary value, and Spark its decimal digits.
    assert agreeing > 0.95, f"{text} and its hand-written form give different results"
    rounds = [(nanoseconds(expression.evaluate, decoded), nanoseconds(by_hand, plain)) for _ in range(ROUNDS)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    return ours, theirs


def run(bench):
    chance = random.Random(1)
    events = [sensors.record(number, chance) for number in range(EVENTS)]
    print("| Expression | Tailrace (ns) | By hand (ns) | Ratio |\n|---|--:|--:|--:|")
    ratios = []
    for text, by_hand in BY_HAND.items():
        ours, theirs = compare(text, by_hand, events)
        ratios.append(ours / theirs)
        print(f"| `{text}` | {ours:.0f} | {theirs:.0f} | {ratios[-1]:.2f} |")
    print(f"| Geometric mean | | | {statistics.geometric_mean(ratios):.2f} |")
