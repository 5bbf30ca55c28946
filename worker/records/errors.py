"""The exceptions for a bad record, an outage, a refusal and a wrong setup. None quotes records or secrets."""

from collections.abc import Callable
from typing import NamedTuple


class RecordError(Exception):
    """This record is bad: trying again would fail again."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"[{self.code}] {self.message}"


class ServiceUnavailable(Exception):
    """A service is down or slow. It is no record's fault: wait, and try the same batch again."""


class ServiceRefused(Exception):
    """A service said no, and waiting will not change that. It is no record's fault: stop."""


class BatchTooLarge(Exception):
    """What a batch needs of a service does not fit in memory: try fewer records at a time."""


class Wait(NamedTuple):
    """How much longer a record waits for something, unless that comes first."""

    seconds: float
    is_over: Callable[[], bool]


class RecordHeld(Exception):
    """This record needs a row that may yet come: deliver what is before it, and try it again later."""

    def __init__(self, wait: Wait) -> None:
        super().__init__()
        self.wait = wait


class SetupError(Exception):
    """The command, the settings or a file is wrong. The text says what to do, and the exit status is 2."""


class SettingsError(SetupError):
    """The settings are wrong. The message says how, and holds no secret."""


NO_FAULT_OF_THE_RECORD = (ServiceUnavailable, ServiceRefused, SetupError)
