"""Functions that take one of Java's regular expressions."""

from collections.abc import Callable
from functools import lru_cache
from itertools import islice
from typing import Annotated

from worker.records.types import INT, STRING, StructType
from worker.sql.call import Call
from worker.sql.code import Code
from worker.sql.declare import CONSTANT, Boolean, Checked, Family, Int, Prepared, String, Strings
from worker.sql.errors import ExpressionError, invalid_argument
from worker.sql.java.regex import JavaPattern, compile_java
from worker.sql.java.regex_first_try import first_try
from worker.sql.java.regex_syntax import Translation
from worker.sql.limits import MAX_ELEMENTS, reserve_elements, reserve_text

family = Family("Regular expressions")

Regex = Annotated[JavaPattern, STRING, Prepared(compile_java)]


@family.function("regexp", "regexp_like", spends=True)
def rlike(text: String, pattern: Regex) -> Boolean:
    """Whether the pattern matches anywhere in the text.

    'pump-7' RLIKE '[0-9]+$' => true
    """
    return pattern.find(text) is not None


@family.function(spends=True)
def regexp_count(text: String, pattern: Regex) -> Int:
    """The number of matches.

    regexp_count('a1b22', '[0-9]+') => 2
    """
    return sum(1 for _ in pattern.find_all(text))


def _no_such_group(pattern: JavaPattern) -> ExpressionError:
    message = f"the group must be from 0, the whole match, to {pattern.group_count}; the default is 1"
    return ExpressionError("INVALID_PARAMETER_VALUE.REGEX_GROUP_INDEX", message)


@family.function(spends=True)
def regexp_extract(text: String, pattern: Regex, group: Int = 1) -> String:
    r"""A group of the first match, or all of it for group 0. Empty if there is no match.

    regexp_extract('pump-7', r'(\w+)-(\d+)', 2) => "7"
    """
    found = pattern.find(text)
    if found is None:
        return ""
    if not 0 <= group <= pattern.group_count:
        raise _no_such_group(pattern)
    return found[group] or ""


@family.function(spends=True)
def regexp_extract_all(text: String, pattern: Regex, group: Int = 1) -> Strings:
    """A group of every match, or all of it for group 0.

    regexp_extract_all('a1b22', '([0-9]+)') => ["1","22"]
    """
    extracted: list[str | None] = []
    for found in islice(pattern.find_all(text), MAX_ELEMENTS + 1):
        if not 0 <= group <= pattern.group_count:
            raise _no_such_group(pattern)
        # Groups in a look-ahead can overlap, and so add up to far more than the text.
        reserve_text(found.end(group) - found.start(group))
        extracted.append(found[group] or "")
    reserve_elements(len(extracted))
    return extracted


@family.function(spends=True)
def regexp_substr(text: String, pattern: Regex) -> String | None:
    """The first match, or null if there is none or it is empty.

    regexp_substr('a1b22', '[0-9]{2}') => "22"
    """
    return regexp_extract(text, pattern, 0) or None


@family.function(spends=True)
def regexp_instr(text: String, pattern: Regex, group: Int = 0) -> Int:
    """Where the first match begins, counted from 1, or 0. As in Spark, `group` has no effect.

    regexp_instr('pump-7', '[0-9]') => 6
    """
    found = pattern.find(text)
    return found.start() + 1 if found else 0


def _positive(start: int) -> int:
    if start < 1:
        raise ExpressionError("DATATYPE_MISMATCH", "'regexp_replace' counts its start from 1")
    return start


@family.function(spends=True)
def regexp_replace(
    text: String,
    pattern: Regex,
    replacement: String,
    start: Annotated[int, INT, CONSTANT, Prepared(_positive)] = 1,
) -> String:
    r"""Replaces every match from `start` on. `$1` and `${name}` in the replacement stand for groups.
    In a literal, write `$\{name}`, since a bare `${name}` there is a variable.

    regexp_replace('4111-2222', '[0-9](?=.*-)', '*') => "****-2222"
    regexp_replace('Doe, Jo', '(?<last>.+), (.+)', '$2 $\{last}') => "Jo Doe"
    """
    if start == 1:
        return pattern.replace(text, replacement)
    if start > len(text):
        return text
    return text[: start - 1] + pattern.replace(text[start - 1 :], replacement)


@family.function(spends=True)
def split(text: String, pattern: Regex, limit: Int = -1) -> Strings:
    """The parts between the matches; at most `limit` of them, if that is positive.

    split('a, b;c', '[,;] ?') => ["a","b","c"]
    split('a.b.c', '[.]', 2) => ["a","b.c"]
    """
    return [*pattern.split(text, limit)]


@lru_cache(maxsize=64)
def _group_reader(pattern: str) -> tuple[StructType, Callable[[str], tuple[str | None, ...] | None]]:
    translation = Translation(pattern, free_names=True)
    if not (numbers := [*translation.group_numbers.values()]):
        raise invalid_argument("'regexp_groups' needs a pattern with a named group, such as (?<port>[0-9]+)")
    find = JavaPattern(pattern, free_names=True).find
    try_first, longest = first_try(translation.parts) or (find, -1)
    all_are_named = len(numbers) == translation.group_count

    def groups(text: str) -> tuple[str | None, ...] | None:
        found = (len(text) <= longest and text.isascii() and try_first(text)) or find(text)
        if found is None:
            return None
        return found.groups() if all_are_named else tuple(map(found.group, numbers))

    return StructType(tuple((name, STRING) for name in translation.group_numbers)), groups


@family.rule(spends=True)
def regexp_groups(
    call: Call,
    text: Annotated[Code, STRING],
    pattern: Annotated[Code, STRING, CONSTANT, Checked(_group_reader)],
) -> Code:
    """A struct of the named groups of the first match, or null if there is none. A group that takes no part
    is null. Unlike elsewhere, a name may have underscores, and `(?P<name>…)` works too.

    regexp_groups('10.0.0.7 REJECT', '(?<ip>[^ ]+) (?<action>[A-Z]+)') => {"ip":"10.0.0.7","action":"REJECT"}
    regexp_groups('none', '(?<port>[0-9]+)') => null
    """
    kind, groups = _group_reader(pattern.value or "")
    return call.apply(kind, groups, text, nullable=True)
