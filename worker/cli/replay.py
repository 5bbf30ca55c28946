"""`tailrace replay`: sends dead-lettered records through the pipeline again."""

from itertools import groupby
from typing import Annotated

import typer

from worker.cli.arguments import PipelineFile
from worker.cli.flags import CONNECTION, Flags, settings_flags
from worker.cli.online import connect
from worker.cli.policy import policy_of
from worker.jobs.replay.job import replay_letters
from worker.kafka.offsets import partition_name
from worker.planning.loader import load_pipeline


@settings_flags(*CONNECTION, "policy", "accept_data_loss", "log_level")
def replay(
    pipeline_file: PipelineFile,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only report what would happen.")] = False,
    *,
    flags: Flags,
) -> None:
    """Send dead-lettered records through today's pipeline, exactly once.

    Exits 1 if the input no longer has some of them.

    Example: tailrace replay pipelines/site-enrichment.yaml --dry-run
    """
    pipeline = load_pipeline(pipeline_file, policy=policy_of(flags))
    with connect(flags) as runtime:
        report = replay_letters(runtime, pipeline, dry_run=dry_run)
    if dry_run:
        print(f"{report.passed} would pass, {report.failed_again} would fail again. Nothing was written.")
    else:
        print(f"{report.passed} replayed, {report.failed_again} failed again and have new dead letters.")
    if report.skipped:
        print(f"{report.skipped} skipped in compacted outputs, where their key is newer or erased.")
    if report.results:
        print(f"{report.results} skipped: they are results of windows that have closed, and have no record.")
    if report.gone:
        print(f"{len(report.gone)} cannot be replayed, since the input no longer has them:")
        for partition, places in groupby(report.gone, key=lambda place: place[:2]):
            print(f"  {partition_name(partition)}, offsets {', '.join(str(place[2]) for place in places)}")
    if report.foreign:
        print(f"{report.foreign} messages were left alone: they are not this pipeline's dead letters.")
    raise typer.Exit(1 if report.gone else 0)
