"""Makes Confluent's registry client from the settings."""

import ssl
from collections.abc import Mapping
from typing import Any

from confluent_kafka.schema_registry import SchemaRegistryClient
from pydantic import SecretStr

from worker.records.errors import ServiceRefused, SettingsError

# The worker's loop does the retrying, and stays alive meanwhile.
_DEFAULTS: dict[str, Any] = {"timeout": 5, "max.retries": 0}
_NUMERIC = (
    "timeout",
    "max.retries",
    "retries.wait.ms",
    "retries.max.wait.ms",
    "cache.capacity",
    "cache.latest.ttl.sec",
)


def connect(url: str, properties: Mapping[str, SecretStr]) -> SchemaRegistryClient:
    config = {
        name.lower().replace("_", "."): secret.get_secret_value() for name, secret in properties.items()
    }
    if "bearer.auth.token" in config:
        config.setdefault("bearer.auth.credentials.source", "STATIC_TOKEN")
    if "bearer.auth.credentials.source" in config:
        # The client insists on these, which only Confluent Cloud reads.
        config = dict.fromkeys(("bearer.auth.logical.cluster", "bearer.auth.identity.pool.id"), "") | config
    try:
        numbers = {name: float(config[name]) for name in _NUMERIC if name in config}
        client = SchemaRegistryClient({**_DEFAULTS, **config, **numbers, "url": url})
    except (ValueError, TypeError, OSError) as error:
        problem = str(error).replace(url, "(it must start with http)")
        for value in filter(None, config.values()):
            problem = problem.replace(value, "[hidden]")
        raise SettingsError(f"the schema registry's settings are wrong: {problem}") from None

    # The client has no option for either of these.
    http = client._rest_client
    # From 3.13, Python refuses a CA without a key usage, as private ones often are. Java and librdkafka
    # take it. The chain and the host's name are still verified.
    http.verify.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if oauth := getattr(http.bearer_field_provider, "client", None):
        # Without its HTTP status, a refused secret looks like an outage.
        oauth.event_hooks["response"].append(_check_token_response)
    return client


def is_outage(status: int) -> bool:
    return status >= 500 or status in (408, 429)


def _check_token_response(response: Any) -> None:
    if not (response.is_success or is_outage(response.status_code)):
        raise ServiceRefused(
            f"the OAuth server gives no token for the schema registry (HTTP {response.status_code}); "
            "check the client id, the secret, the scope and the issuer's URL"
        )
