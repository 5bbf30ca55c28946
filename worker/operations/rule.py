"""Tracks whether a step's rule has ever matched a field, for the audit and the metrics."""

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
