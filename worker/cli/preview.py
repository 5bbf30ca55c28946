import sys
import time
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from worker.cli.errors import UsageError
from worker.cli.lines import record_lines
from worker.cli.render import as_json, before_and_after, printable
from worker.formats.json import decode_value, encode_value
from worker.pipeline.engine import Engine
from worker.pipeline.loader import load_pipeline
from worker.pipeline.samples import Result, Shown, sample_from_line, show_key, try_out
from worker.pipeline.services import Services


def preview(
    pipeline_file: Annotated[Path, typer.Argument(metavar="PIPELINE", help="The pipeline file.")],
    file: Annotated[Path | None, typer.Argument(help="One record a line. Standard input by default.")] = None,
    json: Annotated[bool, typer.Option("--json", help="Print a JSON line for each message.")] = False,
    envelope: Annotated[bool, typer.Option("--envelope", help='Lines are {"key": …, "value": …}.')] = False,
) -> None:
    """Show what each output would get. Needs no broker.

    Example: tailrace preview pipelines/sensor-anonymization.yaml pipelines/sensors.jsonl
    """
    import os

    pipeline = load_pipeline(pipeline_file)
    secret = os.environ.get("TAILRACE_HASH_SECRET", "").encode() or None
    if pipeline.needs_secret and not secret:
        raise UsageError("set TAILRACE_HASH_SECRET")
    engine = Engine(pipeline, Services(hash_secret=secret))
    now = time.time_ns() // 1_000_000
    samples = (sample_from_line(pipeline, line, text, envelope, now) for line, text in record_lines(file))
    console = Console(highlight=False, soft_wrap=False)
    failed = False
    for result in try_out(engine, samples):
        failed |= result.failure is not None
        if json:
            _print_for_programs(result)
        else:
            _print_for_people(result, pipeline.input.key_format, console)
    raise typer.Exit(1 if failed else 0)


def _print_for_programs(result: Result) -> None:
    lines = [{"topic": sent.topic, "key": sent.key, "value": sent.value} for sent in result.sent]
    if failure := result.failure:
        lines = [
            {
                "line": result.sample.line,
                "step": failure.step,
                "error": failure.error,
                "message": failure.message,
            }
        ]
    sys.stdout.buffer.writelines(encode_value(line) + b"\n" for line in lines)


def _print_for_people(result: Result, key_format: str, console: Console) -> None:
    heading = Text(f"Line {result.sample.line}", style="bold")
    if failure := result.failure:
        heading.append(
            f"  failed in {failure.step}: [{failure.error}] {failure.message}", style="not bold red"
        )
    elif result.deleted:
        heading.append("  deleted", style="not bold red")
    elif not result.sent:
        heading.append("  reaches no output", style="not bold yellow")
    console.print(heading)
    for sent in result.sent:
        console.print(Text(f"  → {sent.topic}", style="bold cyan"))
        console.print(Padding.indent(_changes(result, sent, key_format), 4))
    console.print()


def _changes(result: Result, sent: Shown, key_format: str) -> Text:
    sample = result.sample
    old_key, new_key = as_json(show_key(sample.key, key_format)), as_json(sent.key)
    lines = []
    if sample.key is not None or sent.key is not None:
        lines.append(Text(f"key {old_key} (kept)" if old_key == new_key else f"key {old_key} → {new_key}"))
    if sample.headers:
        lines.append(
            Text(printable(f"headers {', '.join(name for name, _ in sent.headers or ()) or 'dropped'}"))
        )
    if sent.value is None or sample.value is None:
        lines.append(Text("tombstone", style="red"))
    else:
        lines.append(before_and_after(decode_value(sample.value), sent.value))
    return Text("\n").join(lines)
