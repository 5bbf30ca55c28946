"""Builds a string whose length is not known beforehand, and stops at the limit."""

from librt.strings import StringWriter

from worker.sql.limits import MAX_LENGTH, reserve_text


class TextBuilder:
    def __init__(self) -> None:
        self._buffer = StringWriter()

    def add(self, text: str) -> None:
        length = len(self._buffer) + len(text)
        if length > MAX_LENGTH:
            reserve_text(length)
        self._buffer.write(text)

    def finish(self) -> str:
        reserve_text(len(self._buffer))
        return self._buffer.getvalue()
