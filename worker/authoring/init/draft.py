"""From records to the text of a pipeline."""

from collections.abc import Iterable

from worker.authoring.init.neighbours import coarsen_named_positions, hash_second_ids
from worker.authoring.init.proposal import leave_out_emptied, proposals
from worker.authoring.init.repeats import settle_repeats
from worker.authoring.init.survey import SeenField
from worker.authoring.init.text import pipeline_lines
from worker.config.document import MAX_BYTES
from worker.records.errors import SetupError
from worker.records.values import Record


def draft_pipeline(records: Iterable[Record], source: dict[str, str]) -> str:
    """`source` has the keys of the pipeline's `input`."""
    survey = SeenField()
    for row, record in enumerate(records):
        survey.add_object(record, row)
    found = list(proposals(survey)) if survey.fields else []
    hash_second_ids(found)
    coarsen_named_positions(found)
    settle_repeats(found)
    leave_out_emptied(found)
    if not any(each.judgement.keeps for each in found):
        raise SetupError("No field of these records looks safe to publish; write the pipeline by hand.")
    text = "\n".join(pipeline_lines(found, survey, source))
    if len(text.encode()) >= MAX_BYTES:
        raise SetupError(
            "These records have more fields than a pipeline file can list; sample fewer kinds of them."
        )
    return text
