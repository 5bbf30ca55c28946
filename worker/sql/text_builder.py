"""Builds a string whose length is not known beforehand, and stops at the limit."""

import io

from worker.sql.limits import MAX_LENGTH, reserve_text


class TextBuilder:
    def __init__(self) -> None:
        self._buffer = io.StringIO(newline="")

    def add(self, text: str) -> None:
        length = self._buffer.tell() + len(text)
        if length > MAX_LENGTH:
            reserve_text(length)
        self._buffer.write(text)

    def finish(self) -> str:
        reserve_text(self._buffer.tell())
        return self._buffer.getvalue()
