"""The parts of a step that name fields, each of which notes whether it has ever found one."""

from worker.records.paths import FieldPath


class Rule:
    """Something in a step that names fields, and is probably a mistake if it never finds one."""

    def __init__(self, step: str, text: str, path: FieldPath | None) -> None:
        self.step = step
        self.text = text
        self.path = path
        self.matched = False

    def found(self) -> None:
        self.matched = True
