"""Adds the field's name to the error that a format raises when it has no type for a field."""

from collections.abc import Iterator
from contextlib import contextmanager

from worker.records.errors import RecordError
from worker.records.paths import FieldPath


@contextmanager
def naming_field(names: tuple[str, ...]) -> Iterator[None]:
    try:
        yield
    except RecordError as error:
        if not names:
            raise
        raise RecordError(error.code, f"field {FieldPath(names)}: {error.message}") from None
