"""What the probes say of a pipeline that is slow, or that fails everything."""

import json

from worker.monitoring.health import Health

SLOW_FUNCTION = """
import time
import worker

@worker.function
def slowly(n: int) -> int:
    time.sleep(0.03)
    return n
"""


def test_a_slow_first_batch_is_committed_in_parts_and_so_stays_alive(kafka, workers):
    source, target = kafka.topic(), kafka.topic()
    kafka.write(source, [json.dumps({"n": n}) for n in range(1_000)])
    (workers.folder / "slow.py").write_text(SLOW_FUNCTION)
    pipeline = workers.pipeline(source, target, steps=[{"filter": "slowly(n) >= 0"}])
    worker = workers.start("run", pipeline, plugins="slow", stall_seconds=10)

    def has_committed():
        assert worker.get("/healthz")[0] == 200
        return kafka.committed(pipeline.stem, source).get(0)

    worker.until(has_committed)
    worker.stop()
    assert worker.logs("stopping")[0]["consumed"] < 1_000


def test_a_worker_that_fails_every_record_is_not_ready_until_one_succeeds(kafka, workers):
    source, target, letters = kafka.topic(), kafka.topic(), kafka.topic()
    kafka.write(source, ["not json"] * 700)
    worker = workers.start("run", workers.pipeline(source, target, dead_letter={"topic": letters}))
    worker.until(lambda: "700 records have failed, and none has succeeded" in worker.get("/readyz")[1])
    assert (worker.get("/readyz")[0], worker.get("/healthz")[0]) == (503, 200)
    kafka.write(source, ["{}"])
    worker.ready()


def test_it_takes_a_hundred_failures_and_no_success():
    health = Health(120, clock=lambda: 0)
    for failed, succeeded, is_ready in (99, 0, True), (1, 0, False), (5, 1, True), (1_000, 0, True):
        health.count_records(failed=failed, succeeded=succeeded)
        assert (not health.why_not_ready()) == is_ready
