"""How a command ends when the user has made a mistake."""

from worker.records.errors import SetupError


class UsageError(SetupError):
    """The command line, or a file named on it, is wrong."""
