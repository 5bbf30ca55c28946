"""Takes samples from a live topic. It commits nothing, and joins no group."""

from worker.authoring.samples import Sample
from worker.config.spec import Pipeline
from worker.delivery.runtime import Runtime
from worker.jobs.check import latest_records
from worker.kafka.messages import read_headers
from worker.records.errors import RecordError


def latest_samples(runtime: Runtime, pipeline: Pipeline, count: int) -> list[Sample]:
    records = latest_records(runtime, pipeline, count)
    headers, unreadable = read_headers(records)
    bad_header = RecordError("INVALID_HEADER", "a header's name is not UTF-8")
    return [
        Sample(
            row + 1,
            each,
            each.key(),
            each.value(),
            headers[row],
            each.timestamp()[1],
            bad_header if row in unreadable else None,
        )
        for row, each in enumerate(records)
    ]
