"""`tailrace init`: drafts a first pipeline from sample records."""

from pathlib import Path
from typing import Annotated

import typer

from worker.authoring.audit import MOST_RECORDS
from worker.authoring.init.draft import draft_pipeline
from worker.authoring.init.reading import file_input, topic_input
from worker.cli.arguments import RecordsFile
from worker.cli.flags import CONNECTION, Flags, settings_flags
from worker.records.errors import SetupError


@settings_flags(*CONNECTION)
def init(
    file: RecordsFile = None,
    from_topic: Annotated[
        str | None, typer.Option(metavar="TOPIC", help="Take this topic's newest records, in any format.")
    ] = None,
    schema: Annotated[
        Path | None, typer.Option(help="The schema of the topic that the file's records come from.")
    ] = None,
    envelope: Annotated[
        bool, typer.Option("--envelope", help="Each line has its record under value.")
    ] = False,
    *,
    flags: Flags,
) -> None:
    """Print a first pipeline for some records, which lets out only the fields that look harmless.

    It reads up to 10,000 records, and writes nothing to Kafka.

    Example: tailrace init pipelines/sensors.jsonl > sensors.yaml
    """
    if from_topic is None:
        print(draft_pipeline(file_input(file, schema, envelope=envelope)))
    elif file or schema or envelope:
        raise SetupError("--from-topic reads a topic; leave out the file, --schema and --envelope.")
    else:
        print(_draft_from_topic(from_topic, flags))


def _draft_from_topic(topic: str, flags: Flags) -> str:
    from worker.cli.online import connect  # Kafka's clients are slow to import.
    from worker.jobs.sampling import latest_samples
    from worker.jobs.services import open_registry

    with connect(flags | {"log_level": "warning"}) as runtime:
        samples = latest_samples(runtime, [topic], "tailrace-init", MOST_RECORDS)
        registry = open_registry(runtime.settings) if runtime.settings.schema_registry_url else None
        return draft_pipeline(topic_input(topic, samples, registry))
