"""The entry point of `tailrace`: loads the chosen command, and turns errors into exit statuses."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from worker.jobs.members import stopped_status
from worker.records.errors import ServiceRefused, ServiceUnavailable, SetupError
from worker.sql.plugins import load_plugins

# Each command is a function of its name, in a module of its name.
COMMANDS = (
    "demo",
    "init",
    "run",
    "preview",
    "studio",
    "check",
    "test",
    "explain",
    "eval",
    "purge",
    "export",
    "keys",
    "replay",
    "offsets",
    "schema",
)


def program() -> None:
    """Runs `main` as a process, which ends without Python's teardown of the objects that are left.

    A client that has lost its broker can hang there, when no thread is left to enforce a deadline.
    """
    status = 1

    def leave() -> None:
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        except OSError:
            os._exit(status or 1)
        os._exit(status)

    atexit.register(leave)  # Registered before a plugin's, so it runs after them.
    try:
        main()
    except SystemExit as ended:
        status = ended.code if isinstance(ended.code, int) else int(ended.code is not None)
        raise


def main() -> None:
    # Imports and large records make many objects and few cycles, which Python would search for all the time.
    gc.set_threshold(100_000)
    for stream in (sys.stdout, sys.stderr):
        # Records and pipeline files are UTF-8, whatever the locale is.
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    # Loading only the command that was asked for keeps the small ones quick.
    asked = [name for name in sys.argv[1:2] if name in COMMANDS]
    if asked == ["run"]:
        # As a container's first process, the worker would ignore SIGTERM until it had started.
        status = stopped_status(until_caught_up="--until-caught-up" in sys.argv)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit(status))
    try:
        if asked:
            load_plugins()
        application(asked or COMMANDS)()
    except SetupError as mistake:
        print(mistake, file=sys.stderr)
        sys.exit(2)
    except (ServiceRefused, ServiceUnavailable) as failure:
        print(failure, file=sys.stderr)
        sys.exit(1)
    except Exception as bug:
        from worker.monitoring.logs import log_crash

        log_crash(bug)  # A traceback could quote a record.
        sys.exit(1)


def application(commands: Iterable[str]) -> typer.Typer:
    # Typer's own tracebacks would print local variables, and so records.
    app = typer.Typer(name="tailrace", no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_tailrace)
    for name in commands:
        app.command(name)(getattr(import_module(f"worker.cli.{name}"), name))
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        from worker.formats.json import READER

        print(f"tailrace {version('tailrace')} (JSON reader: {READER})")
        raise typer.Exit


def _tailrace(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Reshape and anonymize Kafka streams from a YAML file, exactly once."""
