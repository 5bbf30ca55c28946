"""The cache, pushdown and the size of a batch change no result."""

import pytest

from tests.engine.random_pipelines import TABLES, Maker
from tests.offline import SECRET, accepted, batch, load
from worker.encryption.keys import ThrowawayKeys
from worker.engine.engine import Engine
from worker.planning.services import Services
from worker.tables.table import Tables


def run(pipeline, records, size, **switches):
    """The engine, and for each record either its messages and whether it was deleted, or why it failed."""
    services = Services(SECRET, tables=Tables(), keys=ThrowawayKeys(repeatable=True).source)
    engine = Engine(pipeline.model_copy(update=switches), services)
    whole = batch(records, keys=[f"k{row % 7}" for row in range(len(records))])
    results = [[] for _ in records]
    for start in range(0, len(records), size):
        outcome = engine.process(whole.rows(start, start + size))
        for each in outcome.emitted:
            for row, *message in zip(each.rows, each.keys, each.values, each.timestamps, strict=True):
                results[start + row].append((each.topic, *message))
        for row in outcome.deleted_rows:
            results[start + row].append("deleted")
        for row, *failure in outcome.failures:
            assert not results[start + row]
            assert failure[1] != "INTERNAL_ERROR"
            results[start + row] = tuple(failure)
    return engine, results


@pytest.mark.parametrize("seeds", range(0, 100, 50))
def test_every_way_of_running_a_pipeline_gives_the_same_bytes(seeds, tmp_path):
    for name, text in TABLES.items():
        (tmp_path / name).write_text(text)
    passed = 0
    for seed in range(seeds, seeds + 50):
        maker = Maker(seed, tmp_path)
        spec = accepted(maker.pipeline)
        pipeline, records = load(spec), maker.records(200)
        _, plain = run(pipeline, records, 200, cache=True, pushdown=False)
        passed += sum(isinstance(each, list) for each in plain)
        for cache, pushdown in ((True, False), (True, True), (False, True), (False, False)):
            switches = {"cache": cache, "pushdown": pushdown}
            _, general = run(pipeline, records, maker.pick(1, 64), **switches)
            for record, expected, slow in zip(records, plain, general, strict=True):
                if isinstance(expected, list):
                    assert slow == expected, (seed, spec, switches, record)
    # Or there would be little to compare.
    assert passed > 4_000
