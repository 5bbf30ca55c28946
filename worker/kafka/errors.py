"""The exceptions for failures between the worker and Kafka, sorted by what to do about each."""

from confluent_kafka import KafkaError, KafkaException

from worker.records.errors import ServiceRefused


class CannotContinue(Exception):
    """Going on would lose a record. The message says what the operator can do."""


class StopRequested(Exception):
    """The worker was told to stop while it waited."""


class Aborted(Exception):
    """Nothing of the attempt was committed: go back to the last commit."""


class InDoubt(Exception):
    """A client is spoiled, or the attempt may have been committed: start afresh from what the broker says."""


class Fenced(InDoubt):
    """The transaction timed out, or another producer has taken its transactional id."""


class MessageRefused(Exception):
    """The broker refused one of the messages, and the attempt was aborted. The argument names the error."""


class TopicSettingsRefused(ServiceRefused):
    """The cluster will not create a topic with these replicas or this configuration."""


MESSAGE_REFUSALS = {
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError.RECORD_LIST_TOO_LARGE,
    KafkaError.INVALID_RECORD,
    KafkaError.INVALID_TIMESTAMP,
    KafkaError.INVALID_MSG,
    KafkaError._INVALID_DIFFERENT_RECORD,
}

OUT_OF_RANGE = {KafkaError._AUTO_OFFSET_RESET, KafkaError.OFFSET_OUT_OF_RANGE, KafkaError._LOG_TRUNCATION}

# Errors that no retry cures, each with its cure.
_LASTING = {
    KafkaError.TOPIC_AUTHORIZATION_FAILED: "grant Read on the inputs, and Write on the topics written",
    KafkaError.GROUP_AUTHORIZATION_FAILED: "grant Read on the consumer group",
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED: (
        "grant Write on the transactional ids that start with the consumer group's name"
    ),
    KafkaError.CLUSTER_AUTHORIZATION_FAILED: "grant Write on the topics written",
    KafkaError.INVALID_TRANSACTION_TIMEOUT: "lower transaction.timeout.ms",
    KafkaError.INVALID_SESSION_TIMEOUT: "set a session.timeout.ms that the brokers allow",
    KafkaError.INCONSISTENT_GROUP_PROTOCOL: "give all members of the group the same protocol and strategy",
    KafkaError.UNSUPPORTED_ASSIGNOR: "name a group.remote.assignor that the brokers have",
    KafkaError.FENCED_INSTANCE_ID: "give each worker its own group.instance.id",
    KafkaError.GROUP_MAX_SIZE_REACHED: "run fewer workers",
    KafkaError.INVALID_GROUP_ID: "set another input.group",
    KafkaError.UNSUPPORTED_COMPRESSION_TYPE: "set another compression.type",
    KafkaError.UNSUPPORTED_VERSION: "transactions need Kafka 2.5, and group.protocol=consumer needs 4.0",
    KafkaError._UNSUPPORTED_FEATURE: "transactions need Kafka 2.5, and group.protocol=consumer needs 4.0",
    KafkaError._BAD_COMPRESSION: "a batch in the topic is damaged; move the group's offset past it",
    KafkaError._BAD_MSG: "a batch in the topic is damaged; move the group's offset past it",
}


def cause(exception: KafkaException) -> KafkaError:
    error: KafkaError = exception.args[0]
    return error


def raise_if_lasting(error: KafkaError) -> None:
    if cure := _LASTING.get(error.code()):
        raise ServiceRefused(f"Kafka refused ({error.str()}); {cure}")
