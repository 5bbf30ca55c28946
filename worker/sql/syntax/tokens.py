"""Splits text into tokens, and lets a parser step through them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from worker.sql.errors import ExpressionError
from worker.sql.limits import MAX_EXPRESSION_LENGTH, MAX_NESTING, limit_exceeded

_TOKEN = re.compile(
    r"""
      (?P<blank>   \s+ | --[^\r\n]* )
    | (?P<string>  [rR]'[^']*+' | [rR]"[^"]*+" | '(?:[^'\\]|\\.|'')*+' | "(?:[^"\\]|\\.|"")*+" )
    | (?P<number>  (?:[0-9]++(?:\.[0-9]*+)?+|\.[0-9]++) (?:[eE][+-]?[0-9]++)?+ (?i:BD|[LSYDF])?+ (?!\w) )
    | (?P<word>    \w+ )
    | (?P<quoted>  `(?:[^`]|``)*+` )
    | (?P<comment> /\* )
    | (?P<symbol>  <=> | <> | != | !< | !> | <= | >= | == | => | -> | :: | \|\| | << | >>> | >>
                 | [-+*/%&|^~!=<>()\[\],.:] )
    """,
    re.VERBOSE | re.DOTALL,
)
_COMMENT_MARK = re.compile(r"/\*|\*/")


@dataclass(frozen=True, slots=True)
class Token:
    kind: str
    text: str
    position: int

    @property
    def key(self) -> str:
        """What it is as a keyword or an operator."""
        return self.text.lower() if self.kind in ("word", "symbol") else ""


def syntax_error(message: str, position: int) -> ExpressionError:
    return ExpressionError("PARSE_SYNTAX_ERROR", message, position)


def misplaced_variable(position: int) -> ExpressionError:
    message = "a variable is filled only in a string literal; write '${VAR}', or int('${VAR}') for a number"
    return syntax_error(message, position)


def _scan(text: str) -> Iterator[Token]:
    position = 0
    while position < len(text):
        found = _TOKEN.match(text, position)
        if text.startswith("${", position):
            raise misplaced_variable(position)
        if not found:
            character = text[position]
            problem = (
                f"this {character} is never closed" if character in "'\"`" else f"unexpected {character!r}"
            )
            raise syntax_error(problem, position)
        if found.lastgroup == "comment":
            position = _end_of_comment(text, position)
            continue
        if found.lastgroup != "blank":
            yield Token(str(found.lastgroup), found[0], position)
        position = found.end()
    yield Token("end", "", len(text.rstrip()))


def _end_of_comment(text: str, start: int) -> int:
    depth = 0
    for mark in _COMMENT_MARK.finditer(text, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    raise syntax_error("this comment is never closed", start)


class Tokens:
    def __init__(self, text: str) -> None:
        if len(text) > MAX_EXPRESSION_LENGTH:
            raise limit_exceeded(f"the expression is longer than {MAX_EXPRESSION_LENGTH:,} characters")
        self.text = text
        self._tokens = list(_scan(text))
        self._index = 0
        self._nesting = 0

    def __iter__(self) -> Iterator[Token]:
        return iter(self._tokens)

    def peek(self, ahead: int = 0) -> Token:
        return self._tokens[min(self._index + ahead, len(self._tokens) - 1)]

    def take(self) -> Token:
        token = self.peek()
        self._index += 1
        return token

    def at(self, *keys: str) -> bool:
        """Whether these keywords or symbols come next, in this order."""
        return all(self.peek(ahead).key == key for ahead, key in enumerate(keys))

    def accept(self, *keys: str) -> bool:
        found = self.at(*keys)
        if found:
            self._index += len(keys)
        return found

    def expect(self, key: str) -> None:
        if not self.accept(key):
            raise self.unexpected(key.upper() if key.isalpha() else f"'{key}'")

    def expect_end(self, wanted: str) -> None:
        if self.peek().kind != "end":
            raise self.unexpected(wanted)

    def name(self) -> str:
        if self.peek().kind not in ("word", "quoted"):
            raise self.unexpected("a name")
        token = self.take()
        return token.text if token.kind == "word" else token.text[1:-1].replace("``", "`")

    def close_angle(self) -> None:
        """Takes one `>`, even from the `>>` that ends `array<array<int>>`."""
        token = self.peek()
        if token.key in (">>", ">>>"):
            self._tokens[self._index] = Token("symbol", token.text[1:], token.position + 1)
        else:
            self.expect(">")

    def unexpected(self, wanted: str) -> ExpressionError:
        token = self.peek()
        found = {"end": "the end", "string": "a string", "number": "a number"}.get(
            token.kind, repr(token.text)
        )
        return syntax_error(f"expected {wanted}, but found {found}", token.position)

    def __enter__(self) -> None:
        """One level further in."""
        self._nesting += 1
        if self._nesting > MAX_NESTING + 1:
            raise limit_exceeded(
                f"the expression is nested more than {MAX_NESTING} deep", self.peek().position
            )

    def __exit__(self, *_: object) -> None:
        self._nesting -= 1
