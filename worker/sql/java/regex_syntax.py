"""Reads a pattern as java.util.regex does, and writes it in the syntax of the `regex` library.

Errors give an index and never quote the pattern, which may come from a record.
"""

import math
import re
import unicodedata
from dataclasses import replace

from worker.sql.errors import ExpressionError
from worker.sql.java import regex_pieces as pieces
from worker.sql.java import regex_sets as sets
from worker.sql.java.regex_pieces import Piece
from worker.sql.java.regex_sets import Flag

MAX_LENGTH = 20_000
MAX_NESTING = 40
MAX_SIZE = 50_000

_MAX_COUNT = 2**31 - 1
_FLAGS = {
    "d": Flag.UNIX_LINES,
    "i": Flag.IGNORE_CASE,
    "m": Flag.MULTILINE,
    "s": Flag.DOTALL,
    "u": Flag.UNICODE_CASE,
    "x": Flag.COMMENTS,
    "U": Flag.UNICODE_CLASSES | Flag.UNICODE_CASE,
}
_CONTROLS = {"a": 7, "e": 27, "f": 12, "n": 10, "r": 13, "t": 9}
_ESCAPE = re.compile(r"\\Q(.*?)(?:\\E|\Z)|\\.", re.DOTALL)
_IGNORED = re.compile(rf"(?:[\t-\r ]|#[^{sets.LINE_ENDS}]*)*")


def unsupported(what: str) -> ExpressionError:
    return ExpressionError("UNSUPPORTED_FEATURE.REGEX", f"{what} is not supported in a regular expression")


def _too_large(what: str) -> ExpressionError:
    return ExpressionError("REGEX_TOO_LARGE", f"the regular expression {what}")


def _unquoted(escape: re.Match[str]) -> str:
    if escape[1] is None:
        return escape[0]
    return "".join(c if c.isalpha() else rf"\x{{{ord(c):x}}}" for c in escape[1])


class Translation:
    def __init__(self, pattern: str, free_names: bool = False) -> None:
        """With `free_names`, groups may also be named as in Python and Go."""
        if len(pattern) > MAX_LENGTH:
            raise _too_large(f"is longer than {MAX_LENGTH:,} characters")
        self._pattern = _ESCAPE.sub(_unquoted, pattern)
        self._free_names = free_names
        self._at = 0
        self._depth = 0
        self._size = 0
        self._flags = Flag.NONE
        self._closed_groups: set[int] = set()
        self.group_count = 0
        self.group_numbers: dict[str, int] = {}
        self.parts: list[Piece] = []  # The pieces that follow one another at the top.
        self.piece = self._choice()
        if self._peek():
            raise self._invalid("unmatched closing ')'")

    def _invalid(self, what: str) -> ExpressionError:
        message = f"invalid regular expression: {what} near index {self._at}"
        return ExpressionError("INVALID_PARAMETER_VALUE.PATTERN", message)

    def _peek(self) -> str:
        if Flag.COMMENTS in self._flags:
            self._scan(_IGNORED)
        return self._pattern[self._at : self._at + 1]

    def _take(self, options: str) -> str:
        """Consumes the next character if it is one of these."""
        found = self._peek()
        if not found or found not in options:
            return ""
        self._at += 1
        return found

    def _scan(self, form: str | re.Pattern[str]) -> re.Match[str] | None:
        if found := re.compile(form).match(self._pattern, self._at):
            self._at = found.end()
        return found

    def _expect(self, form: str, otherwise: str) -> re.Match[str]:
        if found := self._scan(form):
            return found
        raise self._invalid(otherwise)

    def _descend(self) -> None:
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise _too_large(f"is nested more than {MAX_NESTING} deep")

    def _grow(self, size: int) -> None:
        self._size += size
        if self._size > MAX_SIZE:
            raise _too_large(f"has more than {MAX_SIZE:,} parts once its repeats are written out")

    def _choice(self) -> Piece:
        branches = [self._sequence()]
        while self._take("|"):
            branches.append(self._sequence())
        if branches[1:] and not self._depth:
            self.parts = [pieces.enclosed("(?:", pieces.choice(branches))]
        return pieces.choice(branches)

    def _sequence(self) -> Piece:
        parts = []
        while self._peek() not in ("", "|", ")"):
            size_before = self._size
            if atom := self._atom():
                parts.append(self._repeat(atom))
                self._size = size_before
                self._grow(parts[-1].size)
        if not self._depth:
            self.parts = parts
        return pieces.sequence(parts)

    def _atom(self) -> Piece | None:
        first = self._peek()
        if first == "{":
            return Piece("")
        if first in "?*+":
            raise self._invalid(f"dangling '{first}'")
        self._at += 1
        match first:
            case "(":
                return self._group()
            case "[":
                return pieces.character(self._class())
            case "^":
                return pieces.line_start(self._flags)
            case "$":
                return pieces.line_end(self._flags)
            case "." if Flag.DOTALL in self._flags:
                return pieces.character(sets.ANY)
            case ".":
                return pieces.character(
                    r"[^\n]" if Flag.UNIX_LINES in self._flags else f"[^{sets.LINE_ENDS}]"
                )
            case "\\":
                return self._escape()
        return pieces.character(sets.single(ord(first), self._flags))

    def _repeat(self, atom: Piece) -> Piece:
        most: int | None
        if sign := self._take("?*+"):
            least, most = int(sign == "+"), 1 if sign == "?" else None
        elif self._take("{"):
            least = most = self._count()
            if self._take(","):
                most = None if self._peek() == "}" else self._count()
            if not self._take("}"):
                raise self._invalid("unclosed repetition")
            if max(least, most or 0) > _MAX_COUNT or (most is not None and most < least):
                raise self._invalid("illegal repetition range")
        else:
            return atom
        if atom == pieces.line_break():
            atom = pieces.enclosed("(?>", atom)
        return pieces.repeated(atom, least, most, self._take("?+"))

    def _count(self) -> int:
        self._peek()
        return int(self._expect("0*([0-9]{1,11})", "illegal repetition")[1])

    def _group(self) -> Piece | None:
        outer_flags = self._flags
        if not self._take("?"):
            opening = "("
        elif found := self._scan("[:=!>]|<[=!]"):
            opening = f"(?{found[0]}"
        elif self._peek() == "<" or (self._free_names and self._take("P")):
            name = self._group_name()
            if name in self.group_numbers:
                raise self._invalid("a group name used twice")
            self.group_numbers[name] = self.group_count + 1
            opening = "("
        else:
            self._set_flags()
            if self._take(")"):
                return None
            if not self._take(":"):
                raise self._invalid("unknown inline flag")
            opening = "(?:"

        self.group_count += opening == "("
        number = self.group_count
        self._descend()
        body = self._choice()
        if not self._take(")"):
            raise self._invalid("unclosed group")
        self._depth -= 1
        self._flags = outer_flags

        if opening == "(":
            self._closed_groups.add(number)
        if opening in ("(", "(?:", "(?>"):
            return pieces.enclosed(opening, body)
        if opening.startswith("(?<"):
            if body.longest == math.inf:
                raise unsupported("a look-behind without a maximum length")
            # Java tries the shortest text first and reads it forwards; the library reads backwards.
            if body.shortest != body.longest and self.group_count > number:
                raise unsupported("a capturing group in a look-behind of varying length")
        return pieces.lookaround(opening, body)

    def _group_name(self) -> str:
        name = "[A-Za-z_][A-Za-z0-9_]*" if self._free_names else "[A-Za-z][A-Za-z0-9]*"
        return self._expect(f"<({name})>", "a group name that is not letters and digits")[1]

    def _set_flags(self) -> None:
        while letter := self._take("".join(_FLAGS)):
            self._flags |= _FLAGS[letter]
        if self._take("-"):
            while letter := self._take("".join(_FLAGS)):
                self._flags &= ~_FLAGS[letter]
        if self._take("c"):
            raise unsupported("canonical equivalence, (?c),")

    def _escape(self) -> Piece:
        if found := self._scan(r"G|b\{g\}"):
            raise unsupported(f"\\{found[0]}")
        if found := self._scan("[1-9]"):
            number = int(found[0])
            while "0" <= (digit := self._peek()) <= "9" and number * 10 + int(digit) <= self.group_count:
                number = number * 10 + int(self._take(digit))
            return self._back_reference(number)
        if self._scan("k"):
            name = self._group_name()
            if name not in self.group_numbers:
                raise self._invalid("a reference to an unknown group name")
            return self._back_reference(self.group_numbers[name])
        if found := self._scan("[AbBRXzZ]"):
            return {
                "A": pieces.line_start(Flag.NONE),
                "b": pieces.word_boundary(self._flags, negated=False),
                "B": pieces.word_boundary(self._flags, negated=True),
                "R": pieces.line_break(),
                "X": Piece(r"\X", 1, math.inf, degree=1),
                "z": pieces.assertion(r"\Z"),
                "Z": pieces.line_end(self._flags & ~Flag.MULTILINE),
            }[found[0]]
        meaning = self._escaped_characters()
        return pieces.character(meaning if isinstance(meaning, str) else sets.single(meaning, self._flags))

    def _back_reference(self, number: int) -> Piece:
        if number not in self._closed_groups:
            raise unsupported("a back reference to a group that has not ended before it")
        reference = Piece(rf"\g<{number}>", 0, math.inf, degree=1)
        if Flag.IGNORE_CASE not in self._flags:
            return reference
        if Flag.UNICODE_CASE not in self._flags:
            raise unsupported("a back reference under (?i), as opposed to (?iu),")
        return replace(reference, text=f"(?i-f:{reference.text})")

    def _escaped_characters(self) -> int | str:
        """After a backslash: one code point, or a set."""
        letter = self._expect("(?s).", "a backslash at the end")[0]
        if not (letter.isascii() and letter.isalnum()):
            return ord(letter)
        match letter:
            case "0":
                return int(self._expect("[0-3][0-7]{2}|[0-7]{1,2}", "illegal octal escape")[0], 8)
            case "c":
                return ord(self._expect("(?s).", "illegal control escape")[0]) ^ 64
            case "x":
                digits = self._expect(r"[0-9A-Fa-f]{2}|\{[0-9A-Fa-f]+\}", "illegal hexadecimal escape")[0]
                if (code := int(digits.strip("{}"), 16)) > 0x10FFFF:
                    raise self._invalid("a code point that is too big")
                return code
            case "u":
                code = int(self._expect("[0-9A-Fa-f]{4}", "illegal Unicode escape")[0], 16)
                if 0xD800 <= code < 0xDC00 and (low := self._scan(r"\\u([Dd][C-Fc-f][0-9A-Fa-f]{2})")):
                    return 0x10000 + ((code - 0xD800) << 10) + int(low[1], 16) - 0xDC00
                return code
            case "N":
                name = self._expect(r"\{([^}]*)\}", "illegal character name")[1]
                try:
                    return ord(unicodedata.lookup(name.strip()))
                except (KeyError, TypeError, UnicodeError):
                    raise self._invalid("unknown character name") from None
            case "p" | "P":
                found = self._expect(r"\{([^}]+)\}|([^{])", "unclosed character property")
                if members := sets.named(found[1] or found[2], self._flags):
                    return members if letter == "p" else sets.complement(members)
                raise self._invalid(r"unknown or unsupported character property in \p{...}")
        if meaning := _CONTROLS.get(letter) or sets.shorthand(letter, self._flags):
            return meaning
        raise self._invalid("illegal escape sequence")

    def _class(self) -> str:
        self._descend()
        negated = self._scan(r"\^")
        operands: list[list[str]] = [[]]
        while operands == [[]] or not self._take("]"):
            if self._take("["):
                operands[-1].append(self._class())
            elif self._scan("&&"):
                operands.append([])
            elif self._peek() == "&" and len(operands) > 1:
                raise unsupported("an unescaped & after && in a character class")
            else:
                operands[-1].append(self._class_member())
        self._depth -= 1
        if not all(operands):
            raise unsupported("&& with nothing on one side in a character class")
        if any(len(operand) > 1 for operand in operands[1:-1]):
            raise unsupported("a list without brackets between two && in a character class")
        members = "&&".join(f"[{''.join(operand)}]" for operand in operands)
        return sets.complement(members) if negated else f"[{members}]"

    def _class_member(self) -> str:
        first = self._class_character()
        if isinstance(first, str):
            members = first
        elif self._peek() == "-" and self._scan(r"-(?![\[\]])"):
            last = self._class_character()
            if isinstance(last, str) or last < first:
                raise self._invalid("illegal character range")
            members = sets.span(first, last, self._flags)
        else:
            members = sets.single(first, self._flags)
        self._grow(pieces.character(members).size)
        return members

    def _class_character(self) -> int | str:
        self._peek()
        found = self._expect("(?s).", "unclosed character class")[0]
        return self._escaped_characters() if found == "\\" else ord(found)
