"""The errors that tell a pipeline's author what is wrong in the file, and on which line."""

import re
from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import NamedTuple, Self

from worker.records.errors import SetupError

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class IncludedLine(int):
    """A line's number in a file that the pipeline file includes."""

    file: Path

    def __new__(cls, number: int, file: Path) -> Self:
        line = super().__new__(cls, number)
        line.file = file
        return line


class Mistake(NamedTuple):
    line: int
    text: str  # "what is wrong; the likely fix"


class PipelineMistakes(SetupError):
    """Every mistake found in one file, and in the files that it includes."""

    def __init__(self, file: Path, mistakes: Iterable[Mistake]) -> None:
        self.file = file
        self.mistakes = sorted(dict.fromkeys(mistakes), key=_place)
        super().__init__("\n".join(map(self._describe, self.mistakes)))

    def _describe(self, mistake: Mistake) -> str:
        text = _CONTROL_CHARACTERS.sub(lambda found: ascii(found[0])[1:-1], mistake.text)
        file = mistake.line.file if isinstance(mistake.line, IncludedLine) else self.file
        return f"{file}:{mistake.line}: " + text.replace("\n", "\n    ")


def _place(mistake: Mistake) -> tuple[str, int]:
    return str(mistake.line.file) if isinstance(mistake.line, IncludedLine) else "", mistake.line


def nearest(wrong: str, choices: Iterable[str]) -> str | None:
    """The choice that was probably meant, if one is close enough."""
    plain = {choice.lower(): choice for choice in choices}
    close = get_close_matches(wrong.lower(), plain, n=1, cutoff=0.7)
    return plain[close[0]] if close else None
