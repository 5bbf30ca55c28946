"""The client of a schema registry, which sorts each failure into a bad record, an outage or a refusal."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from textwrap import shorten
from typing import Protocol
from urllib.parse import quote

from confluent_kafka.schema_registry import RuleKind, RuleMode, Schema, SchemaReference
from confluent_kafka.schema_registry.error import OAuthTokenError, SchemaRegistryError
from pydantic import SecretStr

from worker.records.errors import RecordError, ServiceRefused, ServiceUnavailable, SettingsError
from worker.schemas.differences import where_they_differ
from worker.schemas.registry import Reference, SchemaId, SchemaText, context_of
from worker.schemas.registry_connection import connect, is_outage

_NOT_FOUND = (40401, 40402, 40403)
# How long an unknown id is remembered, so that a batch of records with that id asks once.
UNKNOWN_FOR_SECONDS = 5
MOST_REFERENCES = 1_000
_LONGEST_REASON = 600
_TLS_REJECTION = re.compile(
    r"CERTIFICATE_VERIFY_FAILED|TLSV1\d*_ALERT_\w+|SSLV3_ALERT_\w+|WRONG_VERSION_NUMBER"
)


class RegistrySettings(Protocol):
    @property
    def schema_registry_url(self) -> str | None: ...
    @property
    def schema_registry(self) -> dict[str, SecretStr]: ...
    @property
    def register_schemas(self) -> bool: ...


class _NotFound(Exception):
    pass


class _Forbidden(ServiceRefused):
    pass


class SchemaRegistry:
    """A registry that speaks Confluent's API."""

    def __init__(self, settings: RegistrySettings) -> None:
        if not (url := settings.schema_registry_url):
            raise SettingsError(
                "the pipeline has a format that needs a registry; set TAILRACE_SCHEMA_REGISTRY_URL"
            )
        self._may_register = settings.register_schemas
        self._name = f"the schema registry at {re.sub('//[^,]*@', '//', url)}"
        self._unknown: set[tuple[SchemaId, str | None]] = set()
        self._unknown_since = 0.0
        self._client = connect(url, settings.schema_registry)

    def schema(self, id: SchemaId, subject: str | None = None) -> SchemaText:
        if time.monotonic() - self._unknown_since > UNKNOWN_FOR_SECONDS:
            self._unknown, self._unknown_since = set(), time.monotonic()
        references: dict[tuple[str, int], Reference] = {}
        try:
            if (id, subject) in self._unknown or (isinstance(id, int) and id >= 2**31):
                raise _NotFound
            found = self._by_id(id, subject)
            with self._asking("give a referenced schema"):
                self._gather(found, context_of(subject), references, set())
        except _NotFound:
            self._unknown.add((id, subject))
            # In a message of another format, the id is four bytes of its contents.
            raise RecordError("UNKNOWN_SCHEMA", "the registry has no schema with the message's id") from None
        _refuse_rules(found, f"a schema that is read under {subject}", harmless=RuleMode.WRITE)
        return SchemaText(
            found.schema_type or "AVRO", str(found.schema_str), tuple(references.values()), tags=_tags(found)
        )

    def latest(self, subject: str) -> int | None:
        with suppress(_NotFound), self._asking(f"give subject {subject}"):
            return self._client.get_latest_version(subject).schema_id
        return None

    def find(self, subject: str, schema: SchemaText) -> int | None:
        # What CI registers may be spelled otherwise, and the registry can overlook that.
        for normalize in (False,) if self._may_register else (False, True):
            with suppress(_NotFound), self._asking(f"look a schema up under {subject}"):
                return self._client.lookup_schema(subject, self._linked(subject, schema), normalize).schema_id
        # A new version comes next, and must follow the one that is the latest now.
        self._client.clear_latest_caches()  # type: ignore[no-untyped-call]
        return None

    def identify(self, subject: str, schema: SchemaText) -> int:
        if (known := self._look_up(subject, schema)) is not None:
            return known
        with suppress(_NotFound), self._asking(f"register a schema under {subject}"):
            return self._client.register_schema(subject, self._linked(subject, schema, registers=True))
        raise ServiceRefused(f"{self._name} will not register a schema under {subject}")

    def check(self, subject: str, schema: SchemaText) -> None:
        if self._look_up(subject, schema) is not None or (latest := self.latest(subject)) is None:
            return
        if (objection := self._objection(subject, schema)) is not None:
            # Not every registry gives a reason.
            reason = objection or where_they_differ(self.schema(latest, subject), schema)
            raise ServiceRefused(_incompatible(subject, reason))

    def accepts(self, subject: str, schema: SchemaText) -> bool:
        if self.find(subject, schema) is not None:
            return True
        with suppress(_Forbidden):  # Whoever only previews may lack the permission to ask.
            return self._may_register and self._objection(subject, schema) is None
        return False

    def _objection(self, subject: str, schema: SchemaText) -> str | None:
        """Returns why the registry finds the schema incompatible, which may be empty. None if compatible."""
        with suppress(_NotFound), self._asking(f"check a schema against {subject}"):
            # The client's own method leaves the reasons out.
            path = f"compatibility/subjects/{quote(subject, safe='')}/versions?verbose=true"
            answer = self._client._rest_client.post(path, body=self._linked(subject, schema).to_dict())
            if not answer["is_compatible"]:
                return " ".join(map(str, answer.get("messages") or [answer.get("reason") or ""]))
        return None

    def _by_id(self, id: SchemaId, subject: str | None) -> Schema:
        if isinstance(id, int) and subject and not context_of(subject):
            # If this fails, the id may be that of another subject, and is asked for alone.
            with suppress(_NotFound, _Forbidden), self._asking("give a schema"):
                return self._client.get_schema(id, subject)
        try:
            with self._asking("give a schema"):
                if isinstance(id, str):
                    return self._client.get_schema_by_guid(id)
                return self._client.get_schema(id, subject if context_of(subject) else None)
        except _Forbidden:
            # Redpanda says 403 for an id that no subject has, too.
            if subject and self._may_read(subject):
                raise _NotFound from None
            raise

    def _may_read(self, subject: str) -> bool:
        """Whether the registry gives the subject's latest schema by its id, as of now."""
        self._client.clear_caches()  # type: ignore[no-untyped-call]
        if (id := self.latest(subject)) is None:
            return False
        with suppress(_NotFound), self._asking("give a schema"):
            return bool(self._client.get_schema(id, subject))
        return False

    def _look_up(self, subject: str, schema: SchemaText) -> int | None:
        """Returns the schema's id if it is registered. Raises if it must not be written or registered."""
        # A new version inherits the rules of the latest.
        with suppress(_NotFound), self._asking(f"give subject {subject}"):
            latest = self._client.get_latest_version(subject).schema
            _refuse_rules(latest, f"subject {subject}", harmless=RuleMode.READ)
        if (found := self.find(subject, schema)) is None and not self._may_register:
            raise ServiceRefused(
                f"subject {subject} lacks the output's schema, and TAILRACE_REGISTER_SCHEMAS is false; "
                "register what `tailrace preview --schemas` prints"
            )
        return found

    def _linked(self, subject: str, schema: SchemaText, *, registers: bool = False) -> Schema:
        """Links a schema to its references.

        An unregistered one raises _NotFound, unless `registers`.

        A reference's subject is the one that the latest version uses for it, or else its name.
        """
        earlier: dict[tuple[str, int], Reference] = {}
        if schema.uses and self.latest(subject) is not None:
            self._gather(self._client.get_latest_version(subject).schema, context_of(subject), earlier, set())
        subjects = {reference.name: place[0] for place, reference in earlier.items()}
        links: dict[str, SchemaReference] = {}
        for reference in schema.references if schema.uses else ():
            home = subjects.get(reference.name, context_of(subject) + reference.name)
            used = Schema(reference.text, schema.type, [links[name] for name in reference.uses])
            if registers:
                with self._asking(f"register a schema under {home}"):
                    self._client.register_schema(home, used)
            with self._asking(f"look a schema up under {home}"):
                version = self._client.lookup_schema(home, used).version
            links[reference.name] = SchemaReference(reference.name, home, version)
        return Schema(schema.text, schema.type, [links[name] for name in schema.uses])

    def _gather(
        self,
        schema: Schema,
        context: str,
        found: dict[tuple[str, int], Reference],
        seen: set[tuple[str, int]],
    ) -> None:
        for reference in schema.references or ():
            subject = str(reference.subject)
            place = (subject if context_of(subject) else context + subject, int(reference.version or 0))
            if place not in seen and len(seen) < MOST_REFERENCES:
                seen.add(place)
                referenced = self._client.get_version(*place, deleted=True).schema
                self._gather(referenced, context_of(place[0]), found, seen)
                found[place] = Reference(str(reference.name), str(referenced.schema_str))

    @contextmanager
    def _asking(self, wish: str) -> Iterator[None]:
        try:
            yield
        except (ServiceRefused, _NotFound):
            raise
        except SchemaRegistryError as error:
            raise self._sorted(error, wish) from None
        except Exception as error:  # The HTTP library's errors, whose text can hold the URL's password.
            if rejection := _TLS_REJECTION.search(str(error)):
                raise ServiceRefused(
                    f"cannot use {self._name} ({rejection[0]}); check the certificates"
                ) from None
            if isinstance(error, OAuthTokenError) and isinstance(error.__context__, ServiceRefused):
                raise error.__context__ from None
            raise ServiceUnavailable(f"{self._name} is not available: {type(error).__name__}") from None

    def _sorted(self, error: SchemaRegistryError, wish: str) -> Exception:
        status = error.http_status_code
        # A 404 from a proxy or a wrong URL says nothing about a record.
        if status == 404 and error.error_code in _NOT_FOUND:
            return _NotFound()
        if is_outage(status):
            return ServiceUnavailable(f"{self._name} is not available: HTTP {status}")
        if status == 409:
            return ServiceRefused(_incompatible(wish.rpartition(" ")[2], error.error_message))
        cures = {401: "check the credentials", 403: "grant the permission", 404: "check its URL"}
        cure = cures.get(status, f"its error code is {error.error_code}")
        refusal = _Forbidden if status == 403 else ServiceRefused
        return refusal(f"{self._name} will not {wish} (HTTP {status}); {cure}")


def _refuse_rules(schema: Schema, owner: str, harmless: RuleMode) -> None:
    """Refuses a schema with rules that encrypt, decrypt or migrate, which Tailrace does not run.

    Conditions change no value, and rules of the `harmless` mode are for the topic's other side to run.
    """
    if not (rules := schema.rule_set):
        return
    changing = [
        listed
        for listed in rules.domain_rules or ()
        if listed.kind != RuleKind.CONDITION and listed.mode != harmless
    ]
    for rule in (*changing, *(rules.migration_rules or ()), *(rules.encoding_rules or ())):
        if not rule.disabled:
            raise ServiceRefused(
                f"{owner} has the rule {rule.name!r} of type {rule.type}, and Tailrace runs no encryption, "
                "migration or other transforming rules; use a topic whose schemas have none"
            )


def _incompatible(subject: str, reason: str) -> str:
    reason = reason and f" ({shorten(reason, _LONGEST_REASON)})"
    return (
        f"the output's schema is not compatible with subject {subject}{reason}; compare it with what "
        "`tailrace preview --schemas` prints, and undo that change, relax the subject's compatibility, "
        "or write to a new topic"
    )


def _tags(schema: Schema) -> tuple[tuple[str, str], ...]:
    by_pattern = schema.metadata.tags.tags if schema.metadata and schema.metadata.tags else {}
    return tuple((pattern, tag) for pattern, tags in by_pattern.items() for tag in tags)
