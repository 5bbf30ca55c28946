"""The example pipelines, on the real servers. A new one is found by itself."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.examples import catalog
from tests.examples.trial import Trial

pytestmark = pytest.mark.slow


@pytest.fixture
def side_by_side(kafka, workers, registry_url, tailrace):
    """Previews each example, takes it through `run(trial)`, and requires that the two agree."""

    def try_all(examples, run, copies=1):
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
