"""How an expression fails, whether at load or on a record."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from worker.records.errors import RecordError
from worker.records.types import DataType, describe

_WIDEST_EXCERPT = 100


class ExpressionError(RecordError):
    """`code` is Spark's error class. `message` never holds a value."""

    def __init__(self, code: str, message: str, position: int | None = None) -> None:
        super().__init__(code, message)
        self.position = position

    def pointer(self, text: str) -> str:
        """The offending line of the expression with a caret below it, or nothing without a position."""
        if self.position is None:
            return ""
        start = text.rfind("\n", 0, self.position) + 1
        line = text[start:].partition("\n")[0].replace("\t", " ")
        column = self.position - start
        skipped = max(0, column - _WIDEST_EXCERPT // 2) if len(line) > _WIDEST_EXCERPT else 0
        return f"{line[skipped : skipped + _WIDEST_EXCERPT]}\n{' ' * (column - skipped)}^"

    def explained(self, text: str) -> str:
        """The message and the pointer, with the line's number if the expression has several."""
        if self.position is None:
            return str(self)
        line = text.count("\n", 0, self.position) + 1
        place = f"line {line}: " if "\n" in text.strip() else ""
        return f"{place}{self}\n{self.pointer(text)}"


def invalid_cast(target: DataType) -> ExpressionError:
    return ExpressionError(
        "CAST_INVALID_INPUT", f"the value is not a valid {describe(target)}; try_cast gives null"
    )


def overflowing_cast(source: DataType, target: DataType) -> ExpressionError:
    message = f"the {describe(source)} does not fit {describe(target)}; try_cast gives null"
    return ExpressionError("CAST_OVERFLOW", message)


@contextmanager
def located(position: int) -> Iterator[None]:
    """Gives this position to a mistake that has none yet."""
    try:
        yield
    except ExpressionError as error:
        if error.position is None:
            error.position = position
        raise


def overflow() -> NoReturn:
    raise ExpressionError("ARITHMETIC_OVERFLOW", "the result does not fit its type")


def invalid_argument(message: str) -> ExpressionError:
    return ExpressionError("INVALID_PARAMETER_VALUE", message)
