"""The interface to a schema registry, and an implementation that registers schemas only in memory."""

import re
from dataclasses import dataclass, field
from typing import Protocol, TypeAlias

from worker.records.errors import RecordError

# A number, or the GUID that a header carries.
SchemaId: TypeAlias = int | str


@dataclass(frozen=True)
class Reference:
    """A schema that another uses: an Avro type, a `.proto` import or a `$ref`."""

    name: str
    text: str
    uses: tuple[str, ...] = field(default=(), compare=False)  # As in SchemaText.


@dataclass(frozen=True)
class SchemaText:
    """A schema in its format's own language, as a registry or a file holds it."""

    type: str  # As the registry names it: AVRO, PROTOBUF or JSON.
    text: str
    references: tuple[Reference, ...] = ()  # In dependency order.
    # For a schema from a file: the names of the references that its own text uses, and is registered with.
    uses: tuple[str, ...] = field(default=(), compare=False)
    # From the registry's metadata: a pattern for the names of fields, and a tag that they have.
    tags: tuple[tuple[str, str], ...] = field(default=(), compare=False)


def context_of(subject: str | None) -> str:
    """The `:.name:` that starts a subject in a schema context. Ids are unique only within a context."""
    found = re.match(r":\.[^:]+:", subject or "")
    return found[0] if found else ""


class Registry(Protocol):
    """What the formats need of a schema registry. Any call may raise ServiceUnavailable or ServiceRefused."""

    def schema(self, id: SchemaId, subject: str | None = None) -> SchemaText:
        """Returns the schema with this id in the subject's schema context.

        Raises RecordError if there is none.
        """

    def latest(self, subject: str) -> int | None:
        """The id of the subject's latest schema, if it has any."""

    def find(self, subject: str, schema: SchemaText) -> int | None:
        """The schema's id, if the subject has it."""

    def identify(self, subject: str, schema: SchemaText) -> int:
        """The id to write with. The schema is registered, if that is allowed and needed."""

    def check(self, subject: str, schema: SchemaText) -> None:
        """Raises what `identify` would, and registers nothing."""

    def accepts(self, subject: str, schema: SchemaText) -> bool:
        """Whether the subject has the schema, or would take it as its next version."""


class ReadOnlyRegistry:
    """Keeps what is registered in memory, and asks the real registry, if there is one, for the rest."""

    FIRST_ID = 2**31 - 1_000_000

    def __init__(self, real: Registry | None = None) -> None:
        self._real = real
        self._schemas: list[SchemaText] = []
        self._subjects: dict[str, dict[SchemaText, int]] = {}

    def schema(self, id: SchemaId, subject: str | None = None) -> SchemaText:
        if isinstance(id, int) and 0 <= id - self.FIRST_ID < len(self._schemas):
            return self._schemas[id - self.FIRST_ID]
        if self._real:
            return self._real.schema(id, subject)
        raise RecordError("UNKNOWN_SCHEMA", "there is no registry to ask for the schema")

    def latest(self, subject: str) -> int | None:
        if subject in self._subjects:
            return [*self._subjects[subject].values()][-1]
        return self._real.latest(subject) if self._real else None

    def find(self, subject: str, schema: SchemaText) -> int | None:
        known = self._subjects.get(subject, {}).get(schema)
        return self._real.find(subject, schema) if known is None and self._real else known

    def identify(self, subject: str, schema: SchemaText) -> int:
        return self.add(subject, schema) if (id := self.find(subject, schema)) is None else id

    def add(self, subject: str, schema: SchemaText) -> int:
        """Makes the schema the subject's latest."""
        versions = self._subjects.setdefault(subject, {})
        if schema not in versions:
            self._schemas.append(schema)
        versions[schema] = versions.pop(schema, self.FIRST_ID + len(self._schemas) - 1)
        return versions[schema]

    def check(self, subject: str, schema: SchemaText) -> None:
        self.identify(subject, schema)

    def accepts(self, subject: str, schema: SchemaText) -> bool:
        return self._real is None or self._real.accepts(subject, schema)
