"""Maps the message indexes in Confluent's framing to Protobuf message types, and back.

Each map has a hidden message for its entries. Confluent's Java counts only the messages in a schema's text.
Its Python counts the hidden ones too, so the same indexes can stand for two messages.
"""

from collections.abc import Sequence
from typing import get_args

from google.protobuf.descriptor import Descriptor, FileDescriptor

from worker.formats.base import Counting
from worker.formats.protobuf.compiling import is_hidden
from worker.formats.protobuf.descriptors import message_named, top_messages
from worker.records.errors import RecordError


def indexes_of(message: Descriptor, counting: Counting) -> list[int]:
    if parent := message.containing_type:
        return [*indexes_of(parent, counting), _nested_in(parent, counting).index(message)]
    return [top_messages(message.file).index(message)]


def message_at(
    file: FileDescriptor, indexes: Sequence[int], counting: Counting | None, expected: str | None
) -> Descriptor:
    """Returns the message type at the indexes.

    Without a `counting`, the indexes may stand for two types, and `expected` decides between them. Raises
    RecordError if there is no such type, or nothing decides.
    """
    meanings = _meanings(file, indexes)
    messages = {message for counted_as, message in meanings.items() if counting in (counted_as, None)}
    if not messages:
        raise RecordError("INVALID_PROTOBUF", "the schema has no message at the indexes in the data")
    if len(messages) == 1:
        return messages.pop()
    if expected and (message := message_named(file, expected)) in messages:
        return message
    raise _ambiguous(meanings, "the producer counts")


def check_unambiguous(message: Descriptor) -> None:
    """Raises RecordError if Python's counting takes Java's indexes of the message for another."""
    meanings = _meanings(message.file, indexes_of(message, "java"))
    if len(set(meanings.values())) > 1:
        raise _ambiguous(meanings, "the output's consumers count")


def _meanings(file: FileDescriptor, indexes: Sequence[int]) -> dict[Counting, Descriptor]:
    return {
        counting: message for counting in get_args(Counting) if (message := _counted(file, indexes, counting))
    }


def _counted(file: FileDescriptor, indexes: Sequence[int], counting: Counting) -> Descriptor | None:
    messages = top_messages(file)
    for index in indexes:
        if index >= len(messages) or messages[index].GetOptions().map_entry:
            return None
        message = messages[index]
        messages = _nested_in(message, counting)
    return message


def _nested_in(message: Descriptor, counting: Counting) -> list[Descriptor]:
    return [nested for nested in message.nested_types if counting == "python" or not is_hidden(nested)]


def _ambiguous(meanings: dict[Counting, Descriptor], who: str) -> RecordError:
    return RecordError(
        "AMBIGUOUS_MESSAGE",
        f"the same indexes are {meanings['java'].full_name} to Confluent's Java and "
        f"{meanings['python'].full_name} to its Python, which counts maps too; "
        f"add message_indexes: java or message_indexes: python, as {who}",
    )
