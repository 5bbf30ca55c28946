"""Sets up logging to standard error: JSON lines for machines, aligned text on a terminal."""

import sys
import time
import traceback

import structlog
from structlog.typing import EventDict, FilteringBoundLogger, Processor

log: FilteringBoundLogger = structlog.get_logger()


def configure_logs(level: str, form: str, worker: int | None = None) -> None:
    """Sets the log's level and form. `worker` goes on every line, where several workers share one log."""
    on_terminal = sys.stderr.isatty()
    ending: list[Processor]
    if form == "text" or (form == "auto" and on_terminal):
        ending = [
            structlog.processors.TimeStamper("%H:%M:%S", utc=False),
            structlog.dev.ConsoleRenderer(colors=on_terminal, sort_keys=False),
        ]
    else:
        ending = [
            structlog.processors.TimeStamper("iso"),
            _plainest_first,
            structlog.processors.JSONRenderer(),
        ]
    if worker is not None:
        ending.insert(0, lambda logger, method, line: {**line, "worker": worker})
    structlog.configure(
        processors=[structlog.processors.add_log_level, *ending],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda: structlog.WriteLogger(sys.stderr),
    )


def _plainest_first(logger: object, method: str, line: EventDict) -> EventDict:
    return {name: line.pop(name) for name in ("timestamp", "level", "event")} | dict(line)


# Until a command says otherwise. Left alone, structlog would write to standard output.
configure_logs("warning", "text")


def log_crash(error: BaseException) -> None:
    """Logs where a crash happened, but not the exception's text, which may quote a record."""
    frames = [
        f"{frame.filename}:{frame.lineno} in {frame.name}"
        for frame in traceback.extract_tb(error.__traceback__)
    ]
    log.critical(
        "stopped by a bug in Tailrace; please report it", exception_type=type(error).__name__, at=frames
    )


class RateLimit:
    """Allows a number of log lines in every ten seconds."""

    def __init__(self, lines: int) -> None:
        self._lines = lines
        self._left = 0
        self._renewal = 0.0

    def take(self, wanted: int = 1) -> int:
        """How many of the wanted lines may be written."""
        if (now := time.monotonic()) >= self._renewal:
            self._left, self._renewal = self._lines, now + 10
        granted = min(wanted, self._left)
        self._left -= granted
        return granted
