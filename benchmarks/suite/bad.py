"""One record in ten is bad, and gets a dead letter. Target: half the speed without any."""

from benchmarks.contenders import PIPELINES, tailrace
from benchmarks.report import ratio
from benchmarks.workloads import WORKLOADS, tidy


def spoiled(record, chance):
    """Half of the bad records are not JSON, and half fail a step."""
    luck = chance.random()
    data = tidy(record | ({"pressure": "high"} if luck < 0.05 else {}), chance)
    return data[:-1] if 0.05 <= luck < 0.1 else data


def run(bench):
    sensors, pipeline = WORKLOADS["sensors"], PIPELINES / "letters.yaml"
    both = bench.in_turn(
        (tailrace(pipeline, "A tenth bad", outputs=2), bench.stream(sensors, spoiled, share=0.5)),
        (tailrace(pipeline, "None bad", outputs=2), bench.stream(sensors)),
    )
    print(f"  Speed: {ratio(*both)}")
