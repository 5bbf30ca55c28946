"""Makes Kafka clients from our tuning, the user's properties, and the properties that our guarantees need."""

import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from confluent_kafka import Consumer, KafkaError, KafkaException, Producer
from confluent_kafka.admin import AdminClient

from worker.kafka.errors import cause
from worker.kafka.msk import iam_properties
from worker.monitoring.logs import log
from worker.records.errors import ServiceRefused, SettingsError

Client = TypeVar("Client")

_TUNING: dict[str, Any] = {
    "client.id": "tailrace",
    "retry.backoff.ms": 10,  # Each transaction waits this long for the one before to finish.
    "reconnect.backoff.max.ms": 2_000,
    "socket.keepalive.enable": True,
    "topic.metadata.refresh.interval.ms": 10_000,  # How soon added partitions are seen.
}
_CONSUMER_TUNING: dict[str, Any] = {
    # Read about two batches ahead.
    "queued.min.messages": 40_000,
    "queued.max.messages.kbytes": 16 << 10,
    "receive.message.max.bytes": 100 << 20,
    "fetch.queue.backoff.ms": 10,
    "check.crcs": True,
    "fetch.error.backoff.ms": 100,
}
_PRODUCER_TUNING: dict[str, Any] = {
    "compression.type": "lz4",
    "linger.ms": 25,  # Fewer, fuller requests. A commit flushes, so no record waits longer for it.
    "queue.buffering.max.kbytes": 32 << 10,
    "batch.size": 1_000_000,
    "transaction.timeout.ms": 10_000,
    # A producer that has started over from the bootstrap servers loses a request of its next transaction.
    # One that cannot reach its brokers times out instead, and is replaced.
    "metadata.recovery.strategy": "none",
}

# The properties that users cannot change, each with its only value and the reason.
_CONSUMER_RULES = {
    "enable.auto.commit": ("false", "offsets are committed with the results"),
    "enable.auto.offset.store": ("false", "offsets are committed with the results"),
    "isolation.level": ("read_committed", "aborted records must not be passed on"),
    "auto.offset.reset": ("error", "lost records must be noticed; see input.start and --accept-data-loss"),
    "enable.partition.eof": ("true", "offsets must pass transaction markers"),
}
_PRODUCER_RULES = {
    "enable.idempotence": ("true", "a retry must not double or reorder messages"),
    "acks": ("all", "a committed message must survive a broker"),
    "partitioner": ("murmur2_random", "a tombstone must land where its key's records are"),
}
_COMMON_RULES = {"allow.auto.create.topics": ("false", "a typo must not make a topic; see --create-topics")}
RULES = _CONSUMER_RULES | _PRODUCER_RULES | _COMMON_RULES
RESERVED = {
    "group.id": "set input.group in the pipeline file",
    "transactional.id": "set TAILRACE_INSTANCE_ID",
    "delivery.report.only.error": "the worker listens for failures alone",
    "test.mock.num.brokers": "try `tailrace demo`",
}
_ALIASES = {"request.required.acks": "acks", "auto.commit.enable": "enable.auto.commit"}

_SECRET_NAME = re.compile(r"password|secret|passphrase|jaas|\.pem$|oauthbearer\.config|user\.info")
_HANDSHAKE_ERRORS = (KafkaError._AUTHENTICATION, KafkaError._SSL, KafkaError._TRANSPORT)
# A connection that drops during its handshake has the same error codes, and is worth another try.
_REJECTION = re.compile(
    r"authentication failed|invalid (credentials|username)|unsupported sasl mechanism|not enabled"
    r"|access denied"  # Amazon MSK's answer to a role that may not connect.
    r"|certificate verify failed|alert (bad cert|cert|unknown ca)|(status|response code)\D{0,8}40[013]",
    re.IGNORECASE,
)


class Clients:
    """Makes the clients of one cluster, and notes their connection errors whenever one of them is polled."""

    def __init__(self, properties: Mapping[str, str], *, debug: bool = False) -> None:
        self.properties = _permitted(properties)
        self._iam = iam_properties(self.properties)
        self._debug = debug
        self.servers = self.properties["bootstrap.servers"]
        self.last_error = "no answer"
        self._rejection: str | None = None
        self._secrets = [
            value for name, value in self.properties.items() if value and _SECRET_NAME.search(name)
        ]

    def admin(self) -> AdminClient:
        return self._make(AdminClient, {}, {}, {})

    def consumer(
        self, group: str, fetching: Mapping[str, int] | None = None, fixed: Mapping[str, Any] | None = None
    ) -> Consumer:
        """Makes a consumer. The user's properties override `fetching`, and `fixed` overrides both."""
        tuning = {**_CONSUMER_TUNING, **(fetching or {})}
        if "fetch.max.bytes" in self.properties:
            del tuning["receive.message.max.bytes"]  # librdkafka then sizes it to fit.
        if self.properties.get("group.protocol") != "consumer":
            session = self.number(
                "session.timeout.ms", min(10_000, self.number("max.poll.interval.ms", 10_000))
            )
            tuning |= {"session.timeout.ms": session, "heartbeat.interval.ms": min(1_000, session // 3)}
        # A consumer sends no messages, but refuses to fetch less than this at a time.
        fixed = {"group.id": group, "message.max.bytes": 1_000, **(fixed or {})}
        return self._make(Consumer, tuning, _CONSUMER_RULES, fixed)

    def producer(self, fixed: Mapping[str, Any]) -> Producer:
        return self._make(
            Producer, _PRODUCER_TUNING, _PRODUCER_RULES, {"delivery.report.only.error": True, **fixed}
        )

    @property
    def rebalances_incrementally(self) -> bool:
        strategy = self.properties.get("partition.assignment.strategy", "")
        return "cooperative" in strategy or self.properties.get("group.protocol") == "consumer"

    def number(self, name: str, default: int | None = None) -> int:
        """The value that a numeric property has in our clients."""
        try:
            return int(self.properties.get(name, _PRODUCER_TUNING[name] if default is None else default))
        except ValueError:
            raise SettingsError(f"the Kafka property {name} must be a whole number") from None

    def raise_if_rejected(self) -> None:
        if self._rejection:
            raise ServiceRefused(
                f"cannot sign in to Kafka; check the credentials and certificates: {self._rejection}"
            )

    def log(self, level: int, template: str, *arguments: object) -> None:
        """Logs a line from librdkafka at debug level. What matters in it also arrives as an error."""
        log.debug("librdkafka", line=self._without_secrets(template % arguments))

    def _on_error(self, error: KafkaError) -> None:
        if error.code() == KafkaError._ALL_BROKERS_DOWN:
            return  # This error only follows others that say why.
        self.last_error = " ".join(self._without_secrets(error.str()).split())
        if error.code() in _HANDSHAKE_ERRORS and _REJECTION.search(error.str()):
            self._rejection = self.last_error

    def _make(
        self,
        kind: Callable[[dict[str, Any]], Client],
        tuning: Mapping[str, Any],
        rules: Mapping[str, tuple[str, str]],
        fixed: Mapping[str, Any],
    ) -> Client:
        ruled = {name: value for name, (value, _) in {**_COMMON_RULES, **rules}.items()}
        level = 7 if self._debug else 0
        listeners = {"error_cb": self._on_error, "logger": self, "log_level": level}
        try:
            return kind({**_TUNING, **tuning, **self.properties, **self._iam, **ruled, **fixed, **listeners})
        except KafkaException as exception:
            problem = self._without_secrets(cause(exception).str())
            raise SettingsError(f"the Kafka properties are wrong: {problem}") from None

    def _without_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        return text


def _permitted(properties: Mapping[str, str]) -> dict[str, str]:
    """Drops the properties that repeat a rule. Raises SettingsError for any that breaks one."""
    permitted, mistakes = {}, []
    for name, value in properties.items():
        rule = name.removeprefix("topic.")
        rule = _ALIASES.get(rule, rule)
        if rule in RESERVED:
            mistakes.append(f"the Kafka property {name} cannot be set; {RESERVED[rule]}")
        elif rule not in RULES:
            permitted[name] = value.lower() if name == "group.protocol" else value
        elif value.lower().replace("-1", "all") != RULES[rule][0]:
            mistakes.append(f"the Kafka property {name} must stay {RULES[rule][0]}, since {RULES[rule][1]}")
    if mistakes:
        raise SettingsError("\n".join(mistakes))
    return permitted
