"""The only code in the studio that writes a file: an edit that was shown first, or its undoing."""

import secrets
import shutil
import tempfile
from dataclasses import dataclass, field
from difflib import unified_diff
from pathlib import Path

from worker.records.errors import SetupError


@dataclass(frozen=True)
class Edit:
    title: str
    file: Path
    before: bytes | None  # None if there is no such file.
    after: bytes
    warnings: list[str]
    id: str = field(default_factory=lambda: secrets.token_hex(8))

    @property
    def diff(self) -> list[str]:
        old, new = [[*map(bytes.decode, text.splitlines())] for text in (self.before or b"", self.after)]
        return list(unified_diff(old, new, lineterm="", n=2))[2:]


class Writer:
    def __init__(self) -> None:
        self.offered: Edit | None = None
        self.written: list[Edit] = []

    @property
    def undoable(self) -> Edit | None:
        """The last edit, while its file is as that edit left it."""
        last = self.written[-1] if self.written else None
        return last if last and content_of(last.file) == last.after else None

    def write(self, edit_id: str) -> None:
        if (edit := self.offered) is None or edit.id != edit_id:
            raise SetupError("this change is no longer on offer; ask for it again")
        _replace(edit.file, edit.before, edit.after)
        self.offered = None
        self.written.append(edit)

    def undo(self) -> None:
        if not self.written:
            raise SetupError("there is nothing to undo")
        edit = self.written[-1]
        _replace(edit.file, edit.after, edit.before)
        self.written.pop()


def content_of(file: Path) -> bytes | None:
    try:
        return file.read_bytes()
    except FileNotFoundError:
        return None


def _replace(file: Path, expected: bytes | None, content: bytes | None) -> None:
    """Replaces a file in one move, unless it no longer holds what is expected. None stands for no file."""
    target = file.resolve()  # A link stays a link.
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".tailrace-") as folder:
            draft = Path(folder) / target.name
            draft.write_bytes(content or b"")
            if target.exists():
                target.open("r+b").close()  # A move would ignore that the file is read-only.
                shutil.copymode(target, draft)
            if content_of(target) != expected:
                raise SetupError(f"{file} was edited meanwhile, so nothing was written; your edit stands")
            if content is None:
                target.unlink()
            else:
                draft.replace(target)
    except OSError as error:
        raise SetupError(f"{file} cannot be written ({error.strerror}); check its permissions") from None
