"""Decides which of the input's headers an output's messages keep."""

from collections.abc import Sequence
from itertools import chain
from operator import itemgetter

from worker.config.outputs import HeaderSelection, Output
from worker.engine.batch import Headers
from worker.formats.framing import KEY_SCHEMA_HEADER, VALUE_SCHEMA_HEADER
from worker.records.names import differ_in_separators, fold


class HeaderFilter:
    def __init__(self, output: Output, case_sensitive: bool) -> None:
        rule = output.headers
        listed = rule.listed if isinstance(rule, HeaderSelection) else []
        self._listed = {fold(name, case_sensitive) for name in listed}
        self._keeps_listed = not rule.keeps_unlisted if isinstance(rule, HeaderSelection) else rule == "drop"
        self._names = listed
        replaced = rule.set if isinstance(rule, HeaderSelection) else {}
        self._replaced = {fold(name, case_sensitive) for name in replaced}
        self._keeps_key = output.key == "keep"
        self._case_sensitive = case_sensitive

    def passing(self, column: Sequence[Headers]) -> Sequence[Headers]:
        """Returns each row's headers that stay. A name is judged once a batch, and mostly all stay or go."""
        if not any(column):
            return [None] * len(column)
        names = set(map(itemgetter(0), chain.from_iterable(filter(None, column))))
        passing = set(filter(self._passes, names))
        if not passing:
            return [None] * len(column)
        if passing == names:
            return column
        return [
            (headers and [header for header in headers if header[0] in passing]) or None for headers in column
        ]

    def _passes(self, name: str) -> bool:
        # A schema id describes the bytes that it came with: it must go with them, and with no others.
        if name == KEY_SCHEMA_HEADER:
            return self._keeps_key
        if name == VALUE_SCHEMA_HEADER or (folded := fold(name, self._case_sensitive)) in self._replaced:
            return False
        if self._keeps_listed:
            return folded in self._listed
        return folded not in self._listed and not any(
            differ_in_separators(name, listed_name) for listed_name in self._names
        )


def key_headers(headers: Headers) -> Headers:
    """Returns the headers that a reader needs to decode the message's key."""
    return [header for header in headers or () if header[0] == KEY_SCHEMA_HEADER] or None
