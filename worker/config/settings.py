"""The worker's settings, such as brokers and secrets, read from flags and `TAILRACE_` variables."""

import difflib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic_settings
from pydantic import BeforeValidator, DirectoryPath, Field, FilePath, SecretStr, ValidationError
from pydantic_settings import BaseSettings, NestedSecretsSettingsSource, SettingsConfigDict
from pydantic_settings import PydanticBaseSettingsSource as Source

from worker.records.errors import SettingsError
from worker.tables.table import Connection

PREFIX = "TAILRACE_"
MIN_SECRET_BYTES = 16
DEFAULT_PROPERTIES = Path("client.properties")

_Word = BeforeValidator(lambda word: word.strip().lower().replace("_", "-"))


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_nested_delimiter="__",
        env_ignore_empty=True,
        env_file=".env",
        env_file_encoding="utf-8-sig",
        extra="ignore",
    )

    bootstrap_servers: str = Field(
        "localhost:9092", description="The brokers to ask first, as `host:port`, separated by commas."
    )
    guarantee: Annotated[Literal["exactly-once", "at-least-once"], _Word] = Field(
        "exactly-once", description="`exactly-once`, or `at-least-once`, which uses no transactions."
    )
    hash_secret: SecretStr | None = Field(
        None, description=f"The secret of keyed hashes and `pseudonym()`: {MIN_SECRET_BYTES} bytes or more."
    )
    wrapping_secret: SecretStr | None = Field(
        None,
        description="The secret under which [encryption keys](../encrypting.md) are stored: "
        f"{MIN_SECRET_BYTES} bytes or more.",
    )
    wrapping_key: str | None = Field(
        None,
        description="In place of the wrapping secret, a key in [a key service](../key-services.md): "
        "`aws-kms://ARN` or `hcvault://MOUNT/NAME`.",
    )
    previous_wrapping_secret: SecretStr | None = Field(
        None,
        description="The wrapping secret that [is being replaced](../key-services.md#changing-the-wrapping).",
    )
    previous_wrapping_key: str | None = Field(None, description="The wrapping key that is being replaced.")
    vault_role: str | None = Field(
        None, description="The role under which a pod signs in to Vault with its Kubernetes service account."
    )
    vault_auth_mount: str = Field("kubernetes", description="Where Vault has that auth method.")
    vault_jwt_file: Path = Field(
        Path("/var/run/secrets/kubernetes.io/serviceaccount/token"),
        description="The file that holds the service account's token.",
    )
    previous_hash_secrets: SecretStr | None = Field(
        None,
        description="The hash secrets that [came before](../offsets.md#the-secret-is-remembered), separated "
        "by commas. Tombstones and purges cover the digests under each.",
    )
    workers: int = Field(
        1, ge=1, le=256, description="How many members of the group `run` starts. Each uses one core."
    )
    instance_id: str | None = Field(
        None,
        description="A name that is this worker's alone and survives restarts, such as its pod's. "
        "It makes the transactional id stable; unset, that is random.",
    )
    accept_data_loss: bool = Field(
        False,
        description="Go on from the earliest record when the committed offset is no longer in the topic.",
    )
    max_record_bytes: int = Field(8 << 20, ge=1, description="An input value that is larger fails, unread.")
    max_output_keys: int = Field(
        20_000_000,
        ge=1,
        description="The worker stops once its [compacted outputs below a condition]"
        "(../guarantees.md#tombstones-below-a-condition) hold more keys. A million take 9 MiB.",
    )
    plugins: str | None = Field(
        None,
        description="Python modules with [your own SQL functions](../expressions.md#your-own-functions), "
        "separated by commas.",
    )
    names_model: str = Field(
        "en_core_web_md",
        description="The spaCy model of [`redact_names`](../free-text.md#names): a package or a folder.",
    )
    policy: FilePath | None = Field(
        None, description="A file with [the policy](../policy.md) that pipelines are held to."
    )
    schema_registry_url: str | None = Field(None, description="The URL of the schema registry.")
    schema_registry: dict[str, SecretStr] = Field(
        {},
        description="Any property of the registry's client: `TAILRACE_SCHEMA_REGISTRY__BASIC_AUTH_USER_INFO` "
        "sets `basic.auth.user.info`.",
    )
    register_schemas: bool = Field(
        True, description="False only looks schemas up, for registries where CI alone may write."
    )
    kafka: dict[str, SecretStr] = Field(
        {}, description="Any librdkafka property: `TAILRACE_KAFKA__SASL_USERNAME` sets `sasl.username`."
    )
    output_bootstrap_servers: str | None = Field(
        None,
        description="The brokers of [a second cluster](../connecting.md#a-second-cluster), "
        "for the outputs, the dead letters and the consumer group.",
    )
    output_kafka: dict[str, SecretStr] = Field(
        {}, description="Any librdkafka property for the second cluster, which takes none from the first."
    )
    output_schema_registry_url: str | None = Field(
        None, description="The outputs' schema registry, if it is not the input's."
    )
    output_schema_registry: dict[str, SecretStr] = Field(
        {}, description="Any property of that registry's client, which takes none from the input's."
    )
    connections: dict[str, SecretStr] = Field(
        {},
        description="The servers that [lookups](../enriching.md#from-a-server) ask: "
        "`TAILRACE_CONNECTIONS__CRM` holds the `postgresql://`, `redis://` or `https://` URL of `crm`.",
    )
    connection_headers: dict[str, SecretStr] = Field(
        {},
        description="Headers for an HTTP connection, one a line: "
        "`TAILRACE_CONNECTION_HEADERS__STOCK='Authorization: Bearer …'`.",
    )
    client_properties: FilePath | None = Field(
        None, description="A file of librdkafka properties; unset, `client.properties` if there is one."
    )
    secrets_dir: DirectoryPath | None = Field(
        None, description="A folder of files that are named as these variables are, and hold their values."
    )
    http_host: str = Field("127.0.0.1", description="The address that serves metrics and probes.")
    http_port: int = Field(9464, ge=0, le=65535, description="Their port; 0 takes any free one.")
    stall_seconds: float = Field(
        120, gt=0, description="How long the loop may stand still, with Kafka up, before `/healthz` fails."
    )
    log_level: Annotated[Literal["debug", "info", "warning", "error"], _Word] = Field(
        "info", description="`debug` (which adds librdkafka's own lines), `info`, `warning` or `error`."
    )
    log_format: Annotated[Literal["auto", "json", "text"], _Word] = Field(
        "auto", description="`json`, `text`, or `auto` for text on a terminal and JSON elsewhere."
    )

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: Source,
        env_settings: Source,
        dotenv_settings: Source,
        file_secret_settings: Source,
    ) -> tuple[Source, ...]:
        return init_settings, env_settings, dotenv_settings, NestedSecretsSettingsSource(file_secret_settings)

    def secret(self, *, required: bool) -> bytes | None:
        """Returns the hash secret.

        If it is `required`, raises SettingsError when it is missing or too short.
        """
        secret = os.fsencode(self.hash_secret.get_secret_value()) if self.hash_secret else None
        if required and len(secret or b"") < MIN_SECRET_BYTES:
            raise SettingsError(
                f"{PREFIX}HASH_SECRET is {'too short' if secret else 'not set'}, and keyed hashes "
                f"need {MIN_SECRET_BYTES} bytes or more; make one with `openssl rand -hex 32`, and keep it"
            )
        return secret

    def previous_secrets(self) -> tuple[bytes, ...]:
        return tuple(secret for secret in self.stated_secrets() if secret != self.secret(required=False))

    def stated_secrets(self) -> tuple[bytes, ...]:
        """As `previous_secrets`, with today's if that is listed too."""
        listed = self.previous_hash_secrets.get_secret_value() if self.previous_hash_secrets else ""
        secrets = [os.fsencode(secret.strip()) for secret in listed.split(",") if secret.strip()]
        if any(len(secret) < MIN_SECRET_BYTES for secret in secrets):
            raise SettingsError(
                f"{PREFIX}PREVIOUS_HASH_SECRETS holds one of under {MIN_SECRET_BYTES} bytes, which cannot "
                "have been in use; give each secret whole, with commas between them"
            )
        return tuple(dict.fromkeys(secrets))

    def named_connections(self) -> dict[str, Connection]:
        headers = {name.lower(): lines.get_secret_value() for name, lines in self.connection_headers.items()}
        return {
            name.lower(): Connection(url.get_secret_value().strip(), headers.get(name.lower(), ""))
            for name, url in self.connections.items()
        }

    def kafka_properties(self) -> dict[str, str]:
        """The user's librdkafka properties: the file's, and over them the variables'."""
        properties = {"bootstrap.servers": self.bootstrap_servers}
        if self.client_properties:
            properties |= _read_properties(self.client_properties)
        properties |= _as_properties(self.kafka)
        if "bootstrap_servers" in self.model_fields_set:
            properties["bootstrap.servers"] = self.bootstrap_servers
        return properties

    @property
    def names_broker(self) -> bool:
        """Whether the user has said where Kafka is, and has not left that to the default."""
        is_default = self.kafka_properties()["bootstrap.servers"] == self.bootstrap_servers
        return "bootstrap_servers" in self.model_fields_set or not is_default

    def output_kafka_properties(self) -> dict[str, str] | None:
        """The librdkafka properties of the second cluster, or None if there is only one."""
        properties = _as_properties(self.output_kafka)
        if self.output_bootstrap_servers:
            properties["bootstrap.servers"] = self.output_bootstrap_servers
        if properties and "bootstrap.servers" not in properties:
            raise SettingsError(
                f"{PREFIX}OUTPUT_KAFKA__* is set, but there is no second cluster; "
                f"set {PREFIX}OUTPUT_BOOTSTRAP_SERVERS"
            )
        return properties or None

    def for_output_registry(self) -> Self | None:
        """A copy with the outputs' registry in place of the input's, or None if they share that one."""
        if self.output_schema_registry and not self.output_schema_registry_url:
            raise SettingsError(
                f"{PREFIX}OUTPUT_SCHEMA_REGISTRY__* is set, but the outputs have no registry of their own; "
                f"set {PREFIX}OUTPUT_SCHEMA_REGISTRY_URL"
            )
        registry_settings = {
            "schema_registry_url": self.output_schema_registry_url,
            "schema_registry": self.output_schema_registry,
        }
        return self.model_copy(update=registry_settings) if self.output_schema_registry_url else None


def _as_properties(variables: Mapping[str, SecretStr]) -> dict[str, str]:
    return {name.lower().replace("_", "."): value.get_secret_value() for name, value in variables.items()}


def names_second_cluster(environment: Mapping[str, str]) -> bool:
    """Whether the outputs are in a second cluster. Wrong settings are left for later commands to report."""
    with suppress(SettingsError):
        if environment is os.environ:
            return load_settings().output_kafka_properties() is not None
    return bool(environment.get(f"{PREFIX}OUTPUT_BOOTSTRAP_SERVERS"))


def load_settings(**flags: Any) -> Settings:
    """Loads the settings: flags that are not None win, then the environment, `.env` and secret files."""
    overrides = {name: value for name, value in flags.items() if value is not None}
    _refuse_misspellings()
    try:
        settings = Settings(**overrides)
        if settings.secrets_dir:
            settings = Settings(_secrets_dir=settings.secrets_dir, **overrides)  # type: ignore[call-arg]
    except ValidationError as error:
        mistakes = [
            f"{PREFIX}{str(mistake['loc'][0]).upper()}: {mistake['msg']}" for mistake in error.errors()
        ]
        raise SettingsError("\n".join(mistakes)) from None
    except UnicodeDecodeError:
        raise SettingsError(".env or a file of secrets is not UTF-8 text; save it as that") from None
    except (OSError, pydantic_settings.SettingsError) as error:
        raise SettingsError(f"cannot read the settings: {error}") from None
    if not settings.client_properties and DEFAULT_PROPERTIES.is_file():
        settings.client_properties = DEFAULT_PROPERTIES
    return settings


def _refuse_misspellings() -> None:
    """Refuses variables that nearly name a setting.

    Others pass, since Kubernetes and pipelines use the prefix too.
    """
    known = [name.upper() for name in Settings.model_fields]
    for name in (variable.removeprefix(PREFIX) for variable in os.environ if variable.startswith(PREFIX)):
        if name.removeprefix("OUTPUT_").startswith(("KAFKA_SECURITY_", "KAFKA_SASL_", "KAFKA_SSL_")):
            meant = [name.replace("KAFKA_", "KAFKA__", 1)]
        else:
            group, nested, member = name.partition("__")
            meant = [
                close_name + nested + member
                for close_name in difflib.get_close_matches(group, known, 1, cutoff=0.9)
            ]
        if meant and meant != [name]:
            raise SettingsError(f"{PREFIX}{name} is not a setting; did you mean {PREFIX}{meant[0]}?")


def _read_properties(file: Path) -> dict[str, str]:
    try:
        lines = [line.strip() for line in file.read_text("utf-8-sig").split("\n")]
    except UnicodeDecodeError:
        raise SettingsError(f"{file} is not UTF-8 text; save it as that") from None
    except OSError as error:
        raise SettingsError(f"cannot read {file}: {error.strerror}") from None
    properties = {}
    for number, line in enumerate(lines, 1):
        if line and not line.startswith(("#", "!")):
            name, equals, value = line.partition("=")
            if not equals or not name.strip().replace(".", "").replace("_", "").isalnum():
                raise SettingsError(f"{file}:{number}: the line is not name=value")
            properties[name.strip()] = value.strip()
    return properties
