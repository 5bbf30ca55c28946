"""Declares a kind of step (a Processor), and the context from which it builds its operations."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from worker.encryption.keys import KeySource, ThrowawayKeys
from worker.operations.effects import Effects
from worker.operations.operation import Operation
from worker.operations.rule import Rule
from worker.records.paths import FieldPath
from worker.sql.dialect import Dialect
from worker.tables.table import Tables


class Subject(NamedTuple):
    """The one value that a purge or an export is about."""

    text: str
    must_be_listed: bool = True  # If not, each exact rule looks for it, whatever the rule lists.


@dataclass(frozen=True)
class StepContext:
    """What a step is built with. Without `tables`, its operations can be planned but not run."""

    step: str
    dialect: Dialect
    # A step is built once for each hash scope, and all the builds share its rules.
    known_rules: dict[tuple[str, str], Rule]
    tables: Tables | None
    compacted: bool = False  # Whether any output below the step is compacted.
    keys: KeySource = field(default_factory=lambda: ThrowawayKeys().source)
    above: tuple[Effects, ...] = ()  # The effects of the operations that come before the step.
    subject: Subject | None = None  # If set, a delete rule matches no other value.

    @property
    def case_sensitive(self) -> bool:
        return self.dialect.case_sensitive

    def rule(self, text: str, path: FieldPath | None = None) -> Rule:
        return self.known_rules.setdefault((self.step, text), Rule(self.step, text, path))


@dataclass(frozen=True)
class Example:
    """A step in YAML, a record in JSON, and what comes out: a record a line, or None."""

    step: str
    before: str
    after: str | None


@dataclass(frozen=True)
class Processor:
    """A kind of step: its docs, its options, and how to build its operations."""

    name: str
    summary: str
    details: str
    options: Any  # The type of what follows its name in a pipeline file.
    example: Example
    build: Callable[[Any, StepContext], list[Operation]]
    # Whether it is used to hide values, which the key and the headers may hold too.
    hides_values: bool = False
    gives_results: bool = False  # Whether what it gives is made of many messages, and takes their place.
    # The YAML keys that hold SQL, perhaps the step's own name. `expression` and `condition` always do.
    expression_keys: tuple[str, ...] = ()
    # The same, where another step's key of that name holds no SQL. Each may hold a list or mapping.
    own_expression_keys: tuple[str, ...] = ()
    # The YAML keys that hold a mapping whose keys the user chooses. `value` always does.
    data_keys: tuple[str, ...] = ()
