"""LIKE and ILIKE."""

import re
from functools import lru_cache
from typing import Annotated, Any

from worker.records.types import BOOLEAN, STRING
from worker.sql.budget import active_budget
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import CONSTANT, Family, Prepared
from worker.sql.errors import ExpressionError
from worker.sql.limits import MAX_LIKE_PATTERN, MAX_LIKE_STEPS, limit_exceeded

family = Family("Predicates")

_SHORT_PATTERN = 50

# A pattern with no wildcard but at its ends is a plain test of the text: by (open at the start, at the end).
_PLAIN_TESTS = {
    (False, False): "{0} == {1}",
    (False, True): "{0}.startswith({1})",
    (True, False): "{0}.endswith({1})",
    (True, True): "{1} in {0}",
}


def _one_character(escape: str) -> str:
    if len(escape) != 1:
        raise ExpressionError("INVALID_ESCAPE_CHAR", "ESCAPE takes exactly one character")
    return escape


Text = Annotated[Code, STRING]
Escape = Annotated[Code | None, STRING, CONSTANT, Prepared(_one_character)]


def _may_be_slow(text: Any, pattern: Any = None, *escape: Any) -> bool:
    """A short pattern takes time in proportion to the record, however often it is used."""
    return not isinstance(pattern, str) or len(pattern) > _SHORT_PATTERN


@family.rule(spends=_may_be_slow)
def like(call: Call, text: Text, pattern: Text, escape: Escape = None) -> Code:
    r"""Whether the whole text fits the pattern, in which `_` is one character and `%` any number of them.
    Also written `text [NOT] LIKE pattern [ESCAPE '!']` and `text LIKE ANY (...)` or `ALL (...)`.

    'My Company' LIKE '%Company' => true
    like('100%', '100\\%') => true
    """
    mark = escape.value if escape and escape.value else "\\"
    if pattern.is_constant and pattern.value is not None:
        _regex(pattern.value, mark)
        core = pattern.value.strip("%")
        if not {"%", "_", mark} & set(core) and mark != "%":
            test = _PLAIN_TESTS[pattern.value.startswith("%"), pattern.value.endswith("%")]
            return call.apply(BOOLEAN, test, text, call.constant(STRING, core))
    return call.apply(BOOLEAN, _fits, text, pattern, call.constant(STRING, mark))


@family.rule(spends=_may_be_slow)
def ilike(call: Call, text: Text, pattern: Text, escape: Escape = None) -> Code:
    """As `like`, in any letter case.

    'Spark' ILIKE '_PARK' => true
    """

    def lower(code: Code) -> Code:
        if code.is_constant:
            return call.constant(STRING, code.value and code.value.lower())
        return call.apply(STRING, "{0}.lower()", code)

    return like(call, lower(text), lower(pattern), escape)


def _fits(text: str, pattern: str, escape: str) -> bool:
    steps = len(text) * len(pattern)
    if budget := active_budget():
        steps = budget.like_steps = budget.like_steps + steps
    if steps > MAX_LIKE_STEPS:
        raise limit_exceeded(
            f"the lengths of a record's texts and LIKE patterns multiply to more than {MAX_LIKE_STEPS:,}"
        )
    return _regex(pattern, escape).fullmatch(text) is not None


@lru_cache(maxsize=256)
def _regex(pattern: str, escape: str) -> re.Pattern[str]:
    if len(pattern) > MAX_LIKE_PATTERN:
        raise limit_exceeded(f"a LIKE pattern is longer than {MAX_LIKE_PATTERN:,} characters")
    pieces = [""]
    characters = iter(pattern)
    for character in characters:
        if character == escape:
            if (escaped := next(characters, None)) not in ("_", "%", escape):
                message = "in a LIKE pattern, the escape character must come before _, % or itself"
                raise ExpressionError("INVALID_FORMAT", message)
            pieces[-1] += re.escape(str(escaped))
        elif character == "%":
            pieces.append("")
        else:
            pieces[-1] += "." if character == "_" else re.escape(character)
    first, *rest = pieces
    # The earliest place for a piece is never worse than a later one, so there is no backtracking into it.
    middle = "".join(f"(?>.*?{piece})" for piece in rest[:-1])
    return re.compile(f"{first}{middle}.*{rest[-1]}" if rest else first, re.DOTALL)
