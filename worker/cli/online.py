"""Sets up logs, signals and the exit status for the commands that connect to Kafka."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer
from confluent_kafka import KafkaException

from worker.cli.flags import Flags
from worker.config.settings import load_settings
from worker.delivery.runtime import Runtime
from worker.delivery.scanning import ScanProgress
from worker.jobs.members import member_number
from worker.jobs.signals import stop_on_signals
from worker.kafka.errors import CannotContinue, StopRequested, cause
from worker.monitoring.logs import configure_logs, log
from worker.records.errors import ServiceRefused, ServiceUnavailable


@contextmanager
def connect(flags: Flags, *, stopped_status: int = 1) -> Iterator[Runtime]:
    """Yields a command's Runtime, and turns a failure into one log line and an exit status.

    SIGTERM or Ctrl-C ends the command at its next pause.
    """
    runtime = Runtime(load_settings(**flags))
    configure_logs(runtime.settings.log_level, runtime.settings.log_format, worker=member_number())
    stop_on_signals(runtime, stopped_status)
    try:
        yield runtime
    except StopRequested:
        if stopped_status == 1:
            log.error("stopped before it was done; run it again to finish")
        raise typer.Exit(stopped_status) from None
    except (CannotContinue, ServiceRefused, ServiceUnavailable) as error:
        log.error(str(error))
    except KafkaException as exception:
        log.error(f"Kafka failed: {cause(exception).str()}")
    else:
        return
    raise typer.Exit(1)


@contextmanager
def progress_bars() -> Iterator[Callable[[str], ScanProgress]]:
    """Yields a function that makes the bar for one topic's scan. The bars show only on a terminal."""
    from rich.console import Console  # A worker has no use for these.
    from rich.markup import escape
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bars:

        def bar(topic: str) -> ScanProgress:
            task = bars.add_task(escape(topic), total=None, visible=False)
            return lambda done, total: bars.update(task, completed=done, total=total, visible=done < total)

        yield bar
