"""How a command ends when the user has made a mistake."""


class UsageError(Exception):
    """Its text says what is wrong and what to do. It is printed without a traceback, with exit status 2."""
