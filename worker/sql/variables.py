"""`${VAR}` and `${VAR:-default}`, as a pipeline file and the literals of its expressions spell them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from worker.sql.errors import ExpressionError

VARIABLE = r"\$\$\{|\$\{(?:(?P<name>\w+)(?::-(?P<default>[^}]*))?\})?"


def variable_value(found: re.Match[str], environment: Mapping[str, str]) -> str | None:
    """What a match of `VARIABLE` stands for, or None for its default. Raises ValueError with advice."""
    name = found["name"]
    if found[0] == "$${":
        return "${"
    if name is None:
        raise ValueError("this is not ${VAR} or ${VAR:-default}; for the characters themselves write $${")
    if found["default"] is not None:
        return environment.get(name) or None
    if name not in environment:
        raise ValueError(f"the variable {name} is not set; set it, or write ${{{name}:-a default}}")
    return environment[name]


class Variables:
    """Those that one expression uses. Their values may be secret, so no message may quote them."""

    def __init__(self, environment: Mapping[str, str] | None) -> None:
        self.environment = environment
        self.used: dict[str, str] = {}

    def value(self, found: re.Match[str]) -> str | None:
        """As `variable_value`."""
        try:
            value = variable_value(found, self.environment or {})
        except ValueError as error:
            advice = "; for the characters themselves write $${" if found["name"] else ""
            raise ExpressionError("UNRESOLVED_VARIABLE", f"{error}{advice}") from None
        if found["name"] and value is not None:
            if re.search("[\ud800-\udfff]", value):
                raise ExpressionError(
                    "UNRESOLVED_VARIABLE", f"the variable {found['name']} is not UTF-8 text"
                )
            self.used[found["name"]] = value
        return value

    def quoted_in(self, message: str) -> list[str]:
        """Those of whose value the message may hold a part."""
        words = _words(message)
        return [
            f"${{{name}}}"
            for name, value in self.used.items()
            if words & _words(value) or (len(value) > 3 and value.lower() in message.lower())
        ]

    @contextmanager
    def concealed(self) -> Iterator[None]:
        """Replaces the message of a mistake that quotes a value."""
        try:
            yield
        except ExpressionError as error:
            if error.code == "UNRESOLVED_VARIABLE" or not (names := self.quoted_in(error.message)):
                raise
            message = f"this does not work with the value of {' and '.join(names)}, which is not shown"
            raise ExpressionError(error.code, message, error.position) from None


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
