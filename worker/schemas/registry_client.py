"""The schema registry, with its failures sorted into a bad record, an outage and a refusal."""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from worker.config.settings import Settings
from worker.records.errors import RecordError, ServiceRefused, ServiceUnavailable, SettingsError
from worker.schemas.registry import Reference, SchemaId, SchemaText

# The loop retries, and stays alive while it does.
_DEFAULTS: dict[str, Any] = {"timeout": 5, "max.retries": 0}
_NUMERIC = ("timeout", "max.retries", "retries.wait.ms", "retries.max.wait.ms", "cache.capacity")
_NOT_FOUND = (40401, 40402, 40403)
# So that a batch of records with one unknown id asks once.
UNKNOWN_FOR_SECONDS = 5
MOST_REFERENCES = 1_000
_TLS_REJECTION = re.compile(
    r"CERTIFICATE_VERIFY_FAILED|TLSV1\d*_ALERT_\w+|SSLV3_ALERT_\w+|WRONG_VERSION_NUMBER"
)


class _NotFound(Exception):
    pass


class SchemaRegistry:
    def __init__(self, settings: Settings) -> None:
        if not settings.schema_registry_url:
            raise SettingsError(
                "the pipeline has a format that needs a registry; set TAILRACE_SCHEMA_REGISTRY_URL"
            )
        self._may_register = settings.register_schemas
        self._name = f"the schema registry at {re.sub('//[^,]*@', '//', settings.schema_registry_url)}"
        self._unknown: set[SchemaId] = set()
        self._unknown_since = 0.0
        self._client = _client(settings)

    def schema(self, id: SchemaId, subject: str | None = None) -> SchemaText:
        if time.monotonic() - self._unknown_since > UNKNOWN_FOR_SECONDS:
            self._unknown, self._unknown_since = set(), time.monotonic()
        try:
            if id in self._unknown or (isinstance(id, int) and id >= 2**31):
                raise _NotFound
            with self._asking("give a schema"):
                found = (
                    self._client.get_schema(id)
                    if isinstance(id, int)
                    else self._client.get_schema_by_guid(id)
                )
                references: dict[tuple[str, int], Reference] = {}
                self._gather(found, references, set())
        except _NotFound:
            self._unknown.add(id)
            # In a message that is not Avro at all, the id is four bytes of its contents.
            raise RecordError("UNKNOWN_SCHEMA", "the registry has no schema with the message's id") from None
        return SchemaText(found.schema_type or "AVRO", str(found.schema_str), tuple(references.values()))

    def latest(self, subject: str) -> int | None:
        try:
            with self._asking(f"give subject {subject}"):
                return self._client.get_latest_version(subject).schema_id
        except _NotFound:
            return None

    def identify(self, subject: str, schema: SchemaText) -> int:
        if (known := self._look_up(subject, schema)) is not None:
            return known
        try:
            with self._asking(f"register a schema under {subject}"):
                return self._client.register_schema(subject, Schema(schema.text, schema.type))
        except _NotFound:
            raise ServiceRefused(f"{self._name} will not register a schema under {subject}") from None

    def check(self, subject: str, schema: SchemaText) -> None:
        if self._look_up(subject, schema) is not None or self.latest(subject) is None:
            return
        try:
            with self._asking(f"check a schema against {subject}"):
                if not self._client.test_compatibility_all_versions(
                    subject, Schema(schema.text, schema.type)
                ):
                    raise ServiceRefused(_incompatible(subject))
        except _NotFound:
            return

    def find(self, subject: str, schema: SchemaText) -> int | None:
        # What CI registers may be spelled otherwise, and the registry can overlook that.
        for normalize in (False,) if self._may_register else (False, True):
            with suppress(_NotFound), self._asking(f"look a schema up under {subject}"):
                return self._client.lookup_schema(
                    subject, Schema(schema.text, schema.type), normalize
                ).schema_id
        return None

    def _look_up(self, subject: str, schema: SchemaText) -> int | None:
        if (found := self.find(subject, schema)) is None and not self._may_register:
            raise ServiceRefused(
                f"subject {subject} lacks the output's schema, and TAILRACE_REGISTER_SCHEMAS is false; "
                "register what `tailrace preview --schemas` prints"
            )
        return found

    def _gather(
        self, schema: Schema, texts: dict[tuple[str, int], Reference], seen: set[tuple[str, int]]
    ) -> None:
        for reference in schema.references or ():
            place = (str(reference.subject), int(reference.version or 0))
            if place not in seen and len(seen) < MOST_REFERENCES:
                seen.add(place)
                referenced = self._client.get_version(*place, deleted=True).schema
                self._gather(referenced, texts, seen)
                texts[place] = Reference(str(reference.name), str(referenced.schema_str))

    @contextmanager
    def _asking(self, wish: str) -> Iterator[None]:
        try:
            yield
        except ServiceRefused:
            raise
        except SchemaRegistryError as error:
            raise self._sorted(error, wish) from None
        except Exception as error:  # The HTTP library's own, whose text can hold the URL's password.
            if rejection := _TLS_REJECTION.search(str(error)):
                raise ServiceRefused(
                    f"cannot use {self._name} ({rejection[0]}); check the certificates"
                ) from None
            raise ServiceUnavailable(f"{self._name} is not available: {type(error).__name__}") from None

    def _sorted(self, error: SchemaRegistryError, wish: str) -> Exception:
        status = error.http_status_code
        # A 404 from a proxy or a wrong URL says nothing about a record.
        if status == 404 and error.error_code in _NOT_FOUND:
            return _NotFound()
        if status >= 500 or status in (408, 429):
            return ServiceUnavailable(f"{self._name} is not available: HTTP {status}")
        if status == 409:
            return ServiceRefused(_incompatible(wish.rpartition(" ")[2]))
        cures = {401: "check the credentials", 403: "grant the permission", 404: "check its URL"}
        cure = cures.get(status, f"its error code is {error.error_code}")
        return ServiceRefused(f"{self._name} will not {wish} (HTTP {status}); {cure}")


def _incompatible(subject: str) -> str:
    return (
        f"the output's schema is not compatible with subject {subject}; compare it with what "
        "`tailrace preview --schemas` prints, and keep the old types or write to a new topic"
    )


def _client(settings: Settings) -> SchemaRegistryClient:
    given = {
        name.lower().replace("_", "."): each.get_secret_value()
        for name, each in settings.schema_registry.items()
    }
    if "bearer.auth.token" in given:
        # The client insists on these, which only Confluent Cloud reads.
        unused = dict.fromkeys(("bearer.auth.logical.cluster", "bearer.auth.identity.pool.id"), "")
        given = {"bearer.auth.credentials.source": "STATIC_TOKEN", **unused, **given}
    try:
        numbers = {name: float(given[name]) for name in _NUMERIC if name in given}
        return SchemaRegistryClient({**_DEFAULTS, **given, **numbers, "url": settings.schema_registry_url})
    except (ValueError, TypeError, OSError) as error:
        problem = str(error).replace(str(settings.schema_registry_url), "(it must start with http)")
        for value in filter(None, given.values()):
            problem = problem.replace(value, "[hidden]")
        raise SettingsError(f"the schema registry's settings are wrong: {problem}") from None
