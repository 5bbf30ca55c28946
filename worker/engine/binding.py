"""A Binding: the typed functions and the encoders that a plan uses for records of one input schema."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from worker.formats.base import Headers, Registration
from worker.operations.scope import Computation
from worker.planning.derivation.derive import Problem
from worker.records.values import Record, Value
from worker.schemas.model import Schema
from worker.schemas.registry import SchemaText


class Encoders(NamedTuple):
    """How an output writes to one topic, and the schemas that this publishes."""

    value: Callable[[Record], bytes]
    key: Callable[[Value], bytes | None]
    registrations: list[Registration]
    embedded_schemas: dict[str, SchemaText]


@dataclass
class Binding:
    """How records of one schema are computed with and written. The lists follow the plan's branches."""

    decode_key: Callable[[bytes, Headers], Value]
    decode_input: Callable[[bytes, Headers], Value]
    # Computations as the schema types them, even where a value is null.
    functions: dict[Computation, Callable[..., Value]]
    has_text_keys: bool = False  # If so, `decode_key` only decodes UTF-8.
    value_encoders: list[Callable[[Record], bytes]] = field(default_factory=list)
    key_encoders: list[Callable[[Value], bytes | None]] = field(default_factory=list)
    # The encoders by topic, for each branch whose computed topics have subjects of their own.
    topic_encoders: dict[int, Callable[[str], Encoders]] = field(default_factory=dict)
    # What would be registered, and the mistakes that the schema shows without any record.
    registrations: list[Registration] = field(default_factory=list)
    embedded_schemas: dict[str, SchemaText] = field(default_factory=dict)  # By TOPIC-value or TOPIC-key.
    problems: list[Problem] = field(default_factory=list)
    result_schemas: dict[object, bytes] = field(
        default_factory=dict
    )  # By aggregate, as the state stores them.
    # The binding for the records in which a computation's result has this schema. NOTHING is unknown.
    retyped: "Callable[[Computation, Schema], Binding] | None" = None
