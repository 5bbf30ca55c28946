"""Typed pieces of generated Python, and the program that they are written into."""

import linecache
import math
import re
import weakref
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Protocol

from worker.records.types import DataType
from worker.sql.variables import Variables

VARIES: Any = object()

_program_numbers = count(1)


@dataclass(frozen=True, slots=True)
class Code:
    """A Python expression, safe to use as an operand, and what is known of its value."""

    type: DataType
    source: str
    nullable: bool = True
    value: Any = VARIES
    # The field that it reads, which `struct(a, b)` takes as a name.
    name: str | None = None
    # Written as a literal, which counts for more than being constant in Spark's rules for decimals.
    literal: bool = False
    # Null whatever happens, as a missing field is and all that is computed from one.
    absent: bool = False

    @property
    def is_constant(self) -> bool:
        return self.value is not VARIES

    @property
    def is_simple(self) -> bool:
        """Whether it can be repeated or skipped at no cost and with no effect."""
        return self.is_constant or self.source.isidentifier()


class Lambda(Protocol):
    """A lambda argument, which cannot be typed until its function says what it will be given."""

    @property
    def arity(self) -> int: ...

    def bind(self, *parameters: DataType, returns: DataType | None = None) -> Code:
        """A Python callable, under the type of its result, which is cast to `returns` if that is given."""


class Program:
    """The names that generated code uses. Users' text enters it only as values bound to them."""

    def __init__(self, variables: Variables | None = None) -> None:
        self.variables = variables or Variables(None)
        # Whether the digits of a field that a DOUBLE cannot hold could change the result.
        self.needs_digits = False
        self.namespace: dict[str, Any] = {}
        self._names: dict[int, str] = {}
        self._uses: Counter[str] = Counter()

    def variable(self, stem: str = "value") -> str:
        self._uses[stem] += 1
        return f"{stem}_{self._uses[stem]}"

    def bind(self, value: Any) -> str:
        """Python source that stands for this object."""
        if value is None or type(value) in (bool, int) or (type(value) is float and math.isfinite(value)):
            text = repr(value)
            return f"({text})" if text.startswith("-") else text
        if id(value) not in self._names:
            stem = getattr(value, "__name__", "helper") if callable(value) else "constant"
            stem = stem.replace("<lambda>", "helper").strip("_")
            name = self._names[id(value)] = self.variable("_" + re.sub(r"\W", "", stem))
            self.namespace[name] = value
        return self._names[id(value)]

    def constant(self, kind: DataType, value: Any) -> Code:
        return Code(kind, self.bind(value), value is None, value)

    def share(self, code: Code) -> tuple[str, Code]:
        """Source that computes the value, and code that reads it again afterwards."""
        if code.is_simple:
            return code.source, code
        name = self.variable()
        return f"({name} := {code.source})", Code(code.type, name, code.nullable, absent=code.absent)

    def unless_null(
        self,
        kind: DataType,
        template: str,
        arguments: Sequence[Code],
        checked: Sequence[bool],
        nullable: bool,
    ) -> Code:
        """Fills in `{0}`, `{1}`... As in Spark, the first checked argument that is null ends the work."""
        uses = Counter(re.findall(r"\{(\d+)\}", template))
        tested = [check and argument.nullable for argument, check in zip(arguments, checked, strict=True)]
        early = [
            index
            for index, argument in enumerate(arguments)
            if tested[index] or (uses[str(index)] != 1 and not argument.is_simple)
        ]
        tests, sources = [], [argument.source for argument in arguments]
        # What precedes an argument that is computed early is computed too, so that errors keep their order.
        for index, argument in enumerate(arguments[: max(early, default=-1) + 1]):
            if tested[index] or not argument.is_simple:
                computed, again = self.share(argument)
                sources[index] = again.source
                tests.append(f"{computed} is None" if checked[index] else f"({computed}, False)[1]")
        body = template.format(*sources)
        source = f"(None if {' or '.join(tests)} else {body})" if tests else f"({body})"
        absent = any(test and argument.absent for test, argument in zip(tested, arguments, strict=True))
        return Code(kind, source, nullable or any(tested), absent=absent)

    def define(self, name: str, source: str, comment: str = "", secret: bool = False) -> Callable[..., Any]:
        """Runs the source and returns its function of this name. Tracebacks and debuggers show its lines,
        unless it is secret, and the comment above it, which may quote users' text and so is never compiled.
        """
        filename = f"<expression {next(_program_numbers)}>"
        exec(compile("\n" * comment.count("\n") + source, filename, "exec"), self.namespace)
        function: Callable[..., Any] = self.namespace.pop(name)
        shown = comment if secret else comment + source
        linecache.cache[filename] = (len(shown), None, shown.splitlines(keepends=True), filename)
        weakref.finalize(function, linecache.cache.pop, filename, None)
        return function
