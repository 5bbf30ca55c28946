"""Collects what each output gets from a batch, and completes it into messages."""

from collections.abc import Callable, Sequence
from itertools import chain, compress, repeat
from operator import is_not, itemgetter
from typing import Any, Final

from worker.config.spec import HeaderSelection
from worker.engine.batch import NOW, Batch, Emitted, Headers
from worker.formats.framing import KEY_SCHEMA_HEADER, VALUE_SCHEMA_HEADER
from worker.planning.plan import Branch
from worker.records.names import fold

# In place of a value: this row sends nothing to this output.
NOTHING: Final[Any] = object()


class Column:
    """One output's results, a slot for each input row."""

    __slots__ = ("erased_rows", "keys", "values")

    def __init__(self, size: int) -> None:
        self.values: list[bytes | None] = [NOTHING] * size
        self.keys: list[bytes | None] = [None] * size  # Filled only where the key is an expression.
        self.erased_rows: list[int] = []


class Addresser:
    """Gives an output's values their keys, headers and timestamps."""

    def __init__(self, branch: Branch, case_sensitive: bool) -> None:
        self._topic = branch.output.topic
        self._keeps_key = branch.output.key == "keep"
        self._passes = _header_test(branch, case_sensitive)

    def emit(self, batch: Batch, column: Column) -> Emitted:
        sent = list(map(is_not, column.values, repeat(NOTHING)))
        rows = list(compress(range(len(sent)), sent))
        headers = self._headers(batch.headers)
        timestamps = batch.timestamps
        if column.erased_rows:
            headers, timestamps = list(headers), list(timestamps)
            for row in column.erased_rows:
                # The deleted record's headers are part of what is erased. Only the key must stay readable.
                headers[row] = [each for each in headers[row] or () if each[0] == KEY_SCHEMA_HEADER] or None
                timestamps[row] = NOW
        return Emitted(
            self._topic,
            rows,
            list(compress(batch.keys if self._keeps_key else column.keys, sent)),
            list(compress(column.values, sent)),
            list(compress(headers, sent)),
            list(compress(timestamps, sent)),
        )

    def _headers(self, column: Sequence[Headers]) -> Sequence[Headers]:
        """Each name is judged once, and mostly all stay or all go."""
        names = set(map(itemgetter(0), chain.from_iterable(filter(None, column))))
        passing = set(filter(self._passes, names))
        if not passing:
            return [None] * len(column)
        if passing == names:
            return column
        return [(each and [header for header in each if header[0] in passing]) or None for each in column]


def _header_test(branch: Branch, case_sensitive: bool) -> Callable[[str], bool]:
    rule = branch.output.headers
    selection = rule if isinstance(rule, HeaderSelection) else None
    listed = (
        {fold(name, case_sensitive) for name in selection.keep + selection.remove} if selection else set()
    )
    keeps_listed = bool(selection.keep) if selection else rule == "drop"

    def passes(name: str) -> bool:
        # A schema id describes the bytes that it came with: it must go with them, and with no others.
        if name == KEY_SCHEMA_HEADER:
            return branch.output.key == "keep"
        return name != VALUE_SCHEMA_HEADER and (fold(name, case_sensitive) in listed) == keeps_listed

    return passes


def merged_by_topic(emitted: list[Emitted]) -> list[Emitted]:
    """Outputs that share a topic are interleaved, so that order there does not depend on the batch."""
    by_topic: dict[str, list[Emitted]] = {}
    for each in emitted:
        by_topic.setdefault(each.topic, []).append(each)
    return [parts[0] if len(parts) == 1 else _interleaved(parts) for parts in by_topic.values()]


def _interleaved(parts: list[Emitted]) -> Emitted:
    messages = [
        message
        for part in parts
        for message in zip(part.rows, part.keys, part.values, part.headers, part.timestamps, strict=True)
    ]
    if not messages:
        return parts[0]
    messages.sort(key=lambda message: message[0])
    return Emitted(parts[0].topic, *map(list, zip(*messages, strict=True)))
