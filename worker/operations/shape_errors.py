"""Words the advice in the error of a step that finds no object or array where it needs one."""

from worker.operations.embedded_json import json_text
from worker.operations.misses import connect_payload
from worker.records.paths import MISSING, FieldPath, finder
from worker.records.values import Record


def way_out(record: Record, path: FieldPath, case_sensitive: bool) -> str:
    """Returns advice to end an error message with, or nothing if the record does not show the cause."""
    for end in range(1, len(path.parts) + 1):
        if json_text(finder(path.parts[:end], case_sensitive)(record)) is not None:
            holder = FieldPath(path.parts[:end])
            return (
                f"; {holder} is text that holds JSON, so add parse_json: {{field: {holder}}} above this step"
            )
    if (payload := connect_payload(record)) and finder(path.parts, case_sensitive)(payload) is not MISSING:
        return "; it lies inside Kafka Connect's envelope, so set the input's format: connect-json"
    return ""
