"""Which fields of a record a pipeline needs, so that a reader can leave the others unbuilt.

A projection only saves work. A reader may always build more than it is asked for, or the whole record. It
may never build less, and it must check all of the message.

A reader may also say which operations are *pending* for a record, with one bit for each. The others can take
a shortcut: their fields are spelled as in the pipeline file, their rules cannot miss, and what they would
only remove is gone. An operation that only removes has a second bit, for when its rules cannot miss but a
field had to stay for another step or output.

A reader that also checks the *shapes* of the values, as `Projection.with_shapes` describes, builds less.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from enum import Enum, auto
from typing import Any, Final, NamedTuple

from mypy_extensions import i64, mypyc_attr

from worker.records.values import Record

ALL_PENDING: Final = (1 << 61) - 1  # A reader keeps the bits in one machine word.
# Like ALL_PENDING, but a check also needs what the reader left out, so the engine decodes the message again.
READ_WHOLE: Final = -1
# Only text that starts with one of these can hold JSON.
JSON_STARTS: Final = '{[" \t\r\n\ufeff'


class Action(Enum):
    """What a reader may do with a field."""

    COPY = auto()  # Every output gets it where it is. It may share one entry with copied neighbours.
    MOVE = auto()  # No step looks at its value, but one renames or removes it, so it needs its own entry.
    DROP = auto()  # No step and no output would see it.
    OPEN = auto()  # Steps look at parts of it. A value that is no object or array is built.
    READ = auto()  # Steps need all of it.


class Choice(NamedTuple):
    """What a projection says about one field."""

    action: Action
    # The projection for the fields inside, through any arrays. OPEN always has one, and other actions if
    # something inside matters. Inside a value that is not built, all but COPY and DROP mean "read the record
    # whole".
    inside: "Projection | None" = None
    # Set while a rule that names this field has not yet matched, since the rule reports whether it ever did.
    # The reader builds the field with all operations pending, and asks for a new choice once this function
    # returns true.
    provisional: Callable[[], bool] | None = None
    pending: int = 0


@mypyc_attr(native_class=False)
class Projection(ABC):
    """Says what a reader may do with each field of the objects at one place. It may be its own `inside`."""

    # Whether an unbuilt string, found in place of such an object, must be passed to `needs_text`.
    checks_text = False
    checks_unquoted_text = False  # Whether that holds even for a string without a quote in it.
    # The operations that are pending if such an object is built whole, or is text that may hold JSON.
    pending = 0
    # Two names. An object that has both is read whole.
    together: tuple[str, ...] = ()
    # The next two are set only below `with_shapes`, and hold through arrays.
    refuses_objects = False  # An object here, built or not, means that the record is read whole.
    pending_for_leaf = 0  # The operations that are pending if a leaf other than null is built here.

    @abstractmethod
    def field(self, name: str) -> Choice:
        """Returns the choice for the field of this name. It is slow, so a reader remembers the answer."""

    def needs_text(self, text: str) -> bool:
        """Whether this text, found in place of an object, means that the record must be read whole."""
        return False

    def with_shapes(self) -> "Projection":
        """Returns the projection for a reader that heeds `refuses_objects` and `pending_for_leaf`."""
        return self


@mypyc_attr(allow_interpreted_subclasses=True)
class ProjectingReader:
    """Reads records as far as a projection asks."""

    def __init__(self) -> None:
        self.pending: i64 = ALL_PENDING  # For the record that was read last.
        self.schema: Any = None  # The schema of the last record, in a format that has schemas.

    def read(self, data: bytes, headers: Any = None) -> Record:
        """Returns a record that shares no part with anything else. Raises RecordError for bad data."""
        raise NotImplementedError
