"""Microseconds of CPU time for four outputs with steps of their own, apart and together, without Kafka."""

from benchmarks.suite.engine import engine_microseconds
from benchmarks.workloads import WORKLOADS, tidy
from tests.offline import engine
from worker.formats.json import READER

STEPS = {
    "cleaned": [{"field_remover": {"remove": {"names": ["context.ip", "properties.email"]}}}],
    "listed": [{"field_remover": {"keep": {"values": ["event", "timestamp", "context.page.path"]}}}],
    "labelled": [
        {"field_adder": {"field": "label", "expression": "upper(channel)"}},
        {"field_remover": {"remove": {"names": ["userId"]}}},
    ],
    "hashed": [
        {"field_replacer": {"field": "anonymousId", "expression": "pseudonym(_value)"}},
        {"field_remover": {"remove": {"names": ["context"]}}},
    ],
}


def run(bench):
    print(f"  JSON reader: {READER}")
    apart = {topic: _microseconds([topic]) for topic in STEPS}
    for title, taken in {**apart, "their sum": sum(apart.values()), "together": _microseconds(STEPS)}.items():
        print(f"    {title:12}{taken:7.2f} µs")


def _microseconds(topics):
    outputs = [{"topic": topic, "steps": STEPS[topic]} for topic in topics]
    return engine_microseconds(engine({"outputs": outputs}), WORKLOADS["clicks"], tidy)
