"""`tailrace run`: runs a pipeline against Kafka, in one worker or several."""

from typing import Annotated

import typer

from worker.cli.arguments import PipelineFile
from worker.cli.flags import CONNECTION, Flags, settings_flags
from worker.cli.online import connect
from worker.cli.policy import policy_of
from worker.jobs.members import member_number, stopped_status
from worker.jobs.run import run_worker
from worker.jobs.workers import supervise
from worker.planning.loader import load_pipeline


@settings_flags(
    *CONNECTION,
    "secrets_dir",
    "policy",
    "workers",
    "guarantee",
    "instance_id",
    "accept_data_loss",
    "http_host",
    "http_port",
    "log_level",
    "log_format",
)
def run(
    pipeline_file: PipelineFile,
    until_caught_up: Annotated[
        bool,
        typer.Option("--until-caught-up", help="Exit once all that was there at the start is committed."),
    ] = False,
    create_topics: Annotated[
        bool, typer.Option("--create-topics", help="Create the outputs that are missing.")
    ] = False,
    *,
    flags: Flags,
) -> None:
    """Run a pipeline against Kafka, exactly once.

    Example: tailrace run pipelines/order-fan-out.yaml -b localhost:9092 --create-topics
    """
    pipeline = load_pipeline(pipeline_file, policy=policy_of(flags))
    with connect(flags, stopped_status=stopped_status(until_caught_up=until_caught_up)) as runtime:
        if runtime.settings.workers > 1 and member_number() is None:
            raise typer.Exit(supervise(runtime))
        run_worker(runtime, pipeline, create_topics=create_topics, until_caught_up=until_caught_up)
