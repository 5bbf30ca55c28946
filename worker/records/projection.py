"""Which fields of a record a pipeline needs, so that a reader can leave the others unbuilt.

A projection only saves work. The steps run in full afterwards, so a reader may always build more than it
is asked for, or the whole record. It may never build less, and it must check all of the message.
"""

from abc import ABC, abstractmethod
from enum import Enum, auto
from typing import NamedTuple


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
    # What applies to the fields within, through any arrays. OPEN always has it. COPY and MOVE have it if
    # something within may be dropped or matter: there, all but COPY and DROP mean "read the record whole".
    inside: "Projection | None" = None
    # The rule that drops this field has yet to see one, and reports whether it ever did. Read the record
    # whole, and ask again next time.
    provisional: bool = False


class Projection(ABC):
    """The fields of the objects at one place in a record. It may be its own `inside`."""

    # Whether a string in place of such an object must be put to `needs_text` before it is copied.
    checks_text = False

    @abstractmethod
    def field(self, name: str) -> Choice:
        """Slow, so a reader remembers the answer."""

    def needs_text(self, text: str) -> bool:
        """Whether to read the record whole. Never, unless the text starts with a blank, `{`, `[` or `"`."""
        return False
