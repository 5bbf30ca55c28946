"""What Avro needs of a schema registry, and one that lives in memory."""

from dataclasses import dataclass
from typing import Protocol, TypeAlias

from worker.records.errors import RecordError

# A number, or the GUID that a header carries.
SchemaId: TypeAlias = int | str


@dataclass(frozen=True)
class SchemaText:
    text: str
    references: tuple[str, ...] = ()  # Each after those that it needs.


class Registry(Protocol):
    """Each call may raise ServiceUnavailable or ServiceRefused."""

    def schema(self, id: SchemaId) -> SchemaText:
        """Raises RecordError if there is no such Avro schema."""

    def latest(self, subject: str) -> int | None:
        """The id of the subject's latest schema, if it has any."""

    def find(self, subject: str, text: str) -> int | None:
        """The schema's id, if the subject has it."""

    def identify(self, subject: str, text: str) -> int:
        """The id to write with. The schema is registered, if that is allowed and needed."""

    def check(self, subject: str, text: str) -> None:
        """Raises what `identify` would, and registers nothing."""


class RehearsalRegistry:
    """Keeps what is registered to itself, and asks the real registry, if there is one, for the rest."""

    FIRST_ID = 2**31 - 1_000_000

    def __init__(self, real: Registry | None = None) -> None:
        self._real = real
        self._texts: list[str] = []
        self._subjects: dict[str, dict[str, int]] = {}

    def schema(self, id: SchemaId) -> SchemaText:
        if isinstance(id, int) and 0 <= id - self.FIRST_ID < len(self._texts):
            return SchemaText(self._texts[id - self.FIRST_ID])
        if self._real:
            return self._real.schema(id)
        raise RecordError("UNKNOWN_SCHEMA", "there is no registry to ask for the schema")

    def latest(self, subject: str) -> int | None:
        if subject in self._subjects:
            return [*self._subjects[subject].values()][-1]
        return self._real.latest(subject) if self._real else None

    def find(self, subject: str, text: str) -> int | None:
        known = self._subjects.get(subject, {}).get(text)
        return self._real.find(subject, text) if known is None and self._real else known

    def identify(self, subject: str, text: str) -> int:
        return self.pretend(subject, text) if (id := self.find(subject, text)) is None else id

    def pretend(self, subject: str, text: str) -> int:
        """Makes the schema the subject's latest."""
        self._texts.append(text)
        return self._subjects.setdefault(subject, {}).setdefault(text, self.FIRST_ID + len(self._texts) - 1)

    def check(self, subject: str, text: str) -> None:
        self.identify(subject, text)
