"""The benchmarks race the pipelines that a new user gets."""

from ruamel.yaml import YAML

from benchmarks.workloads import WORKLOADS
from tests.offline import ROOT


def work_of(text):
    """All of a pipeline but its names and topics."""
    pipeline = YAML(typ="safe").load(text)
    outputs = [output | {"topic": None} for output in pipeline["outputs"]]
    return [*map(pipeline.get, ("steps", "key", "headers", "timestamp")), outputs]


def test_the_raced_example_is_the_shipped_one():
    shipped = (ROOT / "pipelines" / "sensor-anonymization.yaml").read_text()
    assert work_of(WORKLOADS["sensors-example"].pipeline.read_text()) == work_of(shipped)
