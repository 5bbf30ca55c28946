"""`tailrace demo`: runs a sample pipeline on an embedded broker, and shows its records."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

from rich.console import Console
from rich.live import Live

import worker
from worker.authoring.render import print_lines, result_lines
from worker.authoring.samples import Position, Result, Sample, Shown
from worker.formats.json import decode_record
from worker.jobs.demo import MINUTE, Demo
from worker.monitoring.progress import totals
from worker.planning.loader import load_pipeline

SECONDS_AT_SPEED = 5


def demo() -> None:
    """Watch sensor events being anonymized, on a broker that lives in this process.

    Example: tailrace demo
    """
    package = Path(worker.__file__).parent
    # A wheel has the pipelines inside the package, and a checkout has them beside it.
    folder = next(
        candidate for candidate in (package / "pipelines", package.parent / "pipelines") if candidate.is_dir()
    )
    file = folder / "sensor-anonymization.yaml"
    lines = (folder / "sensors.jsonl").read_bytes().splitlines()
    events = [(decode_record(line)["sensorId"].encode(), line) for line in lines]
    console = Console(highlight=False)
    console.print(f"[bold]Running {file.name} on an embedded broker[/]\n")
    running = Demo(load_pipeline(file))
    running.run(_script(running, events, console))
    console.print(f"\nNext, see what it lets out: tailrace explain {file}", markup=False, soft_wrap=True)


def _script(running: Demo, events: list[tuple[bytes, bytes]], console: Console) -> Iterator[None]:
    running.feed(events, len(events))
    yield from running.drain()
    published = sorted(running.published(), key=lambda message: str(message.topic()), reverse=True)
    for number, (key, value) in enumerate(events, 1):
        sent = [
            Shown(
                str(sent_message.topic()),
                (sent_message.key() or b"").decode(),
                sent_message.value(),
                None,
                number * MINUTE,
            )
            for sent_message in published
            if sent_message.timestamp()[1] == number * MINUTE
        ]
        sample = Sample(number, Position("", 0, 0), key, value, None, number * MINUTE)
        result = Result(sample, key.decode(), value, sent, deleted=not sent)
        print_lines(result_lines(result, f"Event {number}"), sys.stdout)

    console.print("[bold]Now at speed[/], with the broker and the sensors in this same process")
    began = time.monotonic()
    with Live(console=console, auto_refresh=False) as live:
        while (seconds := time.monotonic() - began) < SECONDS_AT_SPEED:
            running.top_up(events)
            yield
            counts = ", ".join(f"{count:,} {name}" for name, count in totals(running.runtime.metrics).items())
            live.update(f"{running.consumed / max(seconds, 1):,.0f} records a second\n{counts}", refresh=True)
    console.print()
