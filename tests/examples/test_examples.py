"""The example pipelines, on the real servers. A new one is found by itself."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.examples import catalog
from tests.examples.trial import Trial
from tests.servers.client import unique

pytestmark = pytest.mark.slow


@pytest.fixture
def side_by_side(kafka, workers, registry_url, tailrace):
    """Previews each example, takes it through `run(trial)`, and requires that the two agree."""

    def try_all(examples, run, copies=1):
        # `preview` closes the windows that `run` leaves open, so those examples have tests of their own.
        examples = [example for example in examples if "aggregate:" not in example.text]
        assert len(examples) >= 5
        trials = [Trial(each, kafka, workers, registry_url) for each in examples]
        for trial in trials:
            trial.preview(tailrace, copies)
        with ThreadPoolExecutor(6) as threads:
            list(threads.map(run, trials))
            list(threads.map(Trial.verify, trials))

    return try_all


def test_run_writes_what_preview_shows_for_every_example(side_by_side):
    def run(trial):
        trial.feed()
        trial.start("--until-caught-up").exits(0)

    side_by_side(catalog.documented() + catalog.shipped(), run)


def test_the_shipped_pipelines_write_each_result_once_through_a_kill(side_by_side, kafka):
    def run(trial):
        first = next(trial.outputs())["topic"]
        trial.feed(copies=500)
        worker = trial.start().ready()
        worker.until(lambda: kafka.partitions(first) and sum(kafka.ends(first).values()))
        worker.kill()
        trial.feed(copies=500)
        trial.start("--until-caught-up").exits(0)

    side_by_side(catalog.shipped(), run, copies=1000)


def test_the_noise_map_shows_only_the_cells_with_five_sensors(kafka, workers):
    [example] = [example for example in catalog.shipped() if example.place == "noise-map.yaml"]
    pipeline = example.under(unique("example"))
    (file := workers.folder / "noise-map.yaml").write_text(json.dumps(pipeline))

    def reading(sensor, lat, minute):
        at = f"2026-01-01T10:{minute:02}:00Z"
        return json.dumps({"sensor_id": sensor, "measured_at": at, "lat": lat, "lon": 4.836, "decibels": 40})

    crowded, lonely = [reading(n, 45.764, 1) for n in range(5)], [reading(9, 48.85, n) for n in range(5)]
    kafka.write(kafka.create(pipeline["input"]["topic"]), [*crowded, *crowded, *lonely, reading(9, 48.85, 7)])
    workers.catch_up(file, "--create-topics")
    results = kafka.records(pipeline["outputs"][0]["topic"])
    assert [(result["cell"], result["readings"]) for result in results] == [("u05kq", 5)]
