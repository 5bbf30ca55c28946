"""Loops over text that common functions share. They are apart so that they can be compiled."""

from worker.sql.limits import reserve_text


def joined_texts(*texts: str) -> str:
    length = 0
    for text in texts:
        length += len(text)
    reserve_text(length)
    return "".join(texts)


def nth_index(text: str, part: str, start: int, number: int) -> int:
    """Where `part` occurs for the `number`th time, or -1.

    Occurrences may overlap, and a negative start searches backwards.
    """
    at = start - 2 if start > 0 else len(text) + start + 1
    for _ in range(number):
        at = text.find(part, at + 1) if start > 0 else text.rfind(part, 0, max(at - 1 + len(part), 0))
        if at < 0:
            break
    return at
