"""Drafts the text of a pipeline from sample records: surveys their fields, judges each, and writes YAML."""

from worker.authoring.init.proposal import proposals
from worker.authoring.init.reading import SampledInput
from worker.authoring.init.repeats import settle_repeats
from worker.authoring.init.survey import SeenField
from worker.authoring.init.text import pipeline_lines
from worker.authoring.sensitive import SensitiveFields
from worker.config.document import MAX_BYTES
from worker.records.errors import SetupError


def draft_pipeline(sampled: SampledInput) -> str:
    survey = SeenField()
    for row, record in enumerate(sampled.records):
        survey.add_object(record, row)
    sensitive = SensitiveFields(sampled.schemas, sampled.source.get("root"))
    found = list(proposals(survey, sensitive))
    settle_repeats(found)
    if not any(proposal.decision.keeps for proposal in found):
        raise SetupError("No field of these records looks safe to publish; write the pipeline by hand.")
    text = "\n".join(pipeline_lines(found, survey, sampled.source))
    if len(text.encode()) >= MAX_BYTES:
        raise SetupError(
            "These records have more fields than a pipeline file can list; sample fewer kinds of them."
        )
    return text
