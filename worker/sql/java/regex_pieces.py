"""Translated pieces of a regular expression, and what is known about the cost of each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from worker.sql.java.regex_sets import LINE_ENDS, VERTICAL_SPACE, Flag, shorthand

_NOT_INSIDE_CRLF = r"(?!(?<=\r)\n)"


@dataclass(frozen=True, slots=True)
class Piece:
    text: str
    shortest: int = 0
    longest: float = 0
    # The library writes a repeated piece out as often as it must occur, and `size` counts it so.
    size: int = 1
    # From one position in a text of length n, it matches in at most ways * n ** degree ways.
    ways: float = 1
    degree: int = 0


def character(members: str) -> Piece:
    return Piece(members, 1, 1, size=1 + members.count("\\") + members.count("-"))


def assertion(text: str) -> Piece:
    return Piece(text, size=1 + len(text) // 4)


def sequence(pieces: Sequence[Piece]) -> Piece:
    return Piece(
        "".join(piece.text for piece in pieces),
        sum(piece.shortest for piece in pieces),
        sum(piece.longest for piece in pieces),
        1 + sum(piece.size for piece in pieces),
        math.prod(float(piece.ways) for piece in pieces),
        sum(piece.degree for piece in pieces),
    )


def choice(pieces: Sequence[Piece]) -> Piece:
    return Piece(
        "|".join(piece.text for piece in pieces),
        min(piece.shortest for piece in pieces),
        max(piece.longest for piece in pieces),
        sum(piece.size for piece in pieces),
        sum(piece.ways for piece in pieces),
        max(piece.degree for piece in pieces),
    )


def enclosed(opening: str, piece: Piece) -> Piece:
    return replace(piece, text=f"{opening}{piece.text})", size=piece.size + 1)


def lookaround(opening: str, piece: Piece) -> Piece:
    return replace(enclosed(opening, piece), shortest=0, longest=0)


def repeated(piece: Piece, least: int, most: int | None, manner: str) -> Piece:
    """`manner` is empty for greedy, `?` for reluctant and `+` for possessive."""
    ways, degree = piece.ways, piece.degree
    if most is not None and most <= 1:
        ways += 1
    elif ways > 1 or degree:
        ways = math.inf
    elif most is None:
        degree = 1
    else:
        ways = most - least + 1
    # Java never goes back into an earlier round of a possessive repeat.
    opening = "(?>" if manner == "+" and piece.ways + piece.degree > 1 else "(?:"
    return Piece(
        f"{opening}{piece.text}){{{least},{'' if most is None else most}}}{manner}",
        piece.shortest * least,
        piece.longest * (math.inf if most is None else most) if piece.longest and most != 0 else 0,
        piece.size * (least + 1),
        ways,
        degree,
    )


def line_break() -> Piece:
    return Piece(rf"(?:\r\n|[{VERTICAL_SPACE}])", 1, 2, size=8, ways=2)


def line_start(flags: Flag) -> Piece:
    if Flag.MULTILINE not in flags:
        return assertion(r"\A")
    if Flag.UNIX_LINES in flags:
        return assertion(r"(?<![^\n])(?!\Z)")
    return assertion(rf"(?<![^{LINE_ENDS}]){_NOT_INSIDE_CRLF}(?!\Z)")


def line_end(flags: Flag) -> Piece:
    if Flag.UNIX_LINES in flags:
        return assertion(r"(?![^\n])" if Flag.MULTILINE in flags else r"(?=\n?\Z)")
    if Flag.MULTILINE in flags:
        return assertion(rf"(?![^{LINE_ENDS}]){_NOT_INSIDE_CRLF}")
    return assertion(rf"(?:\Z|(?=(?:\r\n|[{LINE_ENDS}])\Z){_NOT_INSIDE_CRLF})")


def word_boundary(flags: Flag, *, negated: bool) -> Piece:
    r"""In Java 17 a word holds letters of any script, with their accents, even where `\w` does not."""
    letter = r"[\p{L}\p{Nd}]"
    word = shorthand("w", flags) if Flag.UNICODE_CLASSES in flags else r"[\p{L}\p{Nd}_]"
    before = rf"(?<={word}|{letter}\p{{Mn}}+)"
    after = rf"(?={word}|\p{{Mn}}(?<={letter}\p{{Mn}}+))"
    same, different = after, f"(?!{after})"
    text = f"(?{before}{same}|{different})" if negated else f"(?{before}{different}|{same})"
    return replace(assertion(text), degree=1)
