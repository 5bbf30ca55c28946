"""Prints a record before and after the pipeline, field by field and in colour, for a terminal."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Literal, TextIO, TypeAlias

from worker.authoring.contents import spelled
from worker.authoring.samples import Result, Shown
from worker.formats.json import decode_value, encode_value
from worker.records.paths import leaves
from worker.records.values import Value

# Nobody reads more than this of one record. `--json` prints all of it.
MOST_FIELDS = 2_000
MOST_MESSAGES = 100
MOST_CHARACTERS = 2_000

Style: TypeAlias = Literal["plain", "bold", "dim", "red", "green", "yellow", "cyan"]
Line: TypeAlias = tuple[Style, str]

_ANSI = {"plain": 0, "bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


def print_lines(lines: Iterable[Line], stream: TextIO) -> None:
    # Not through Rich, which takes far longer for a line than the pipeline does for a record.
    if (stream.isatty() or os.environ.get("FORCE_COLOR")) and not os.environ.get("NO_COLOR"):
        stream.write("".join(f"\x1b[{_ANSI[style]}m{printable(text)}\x1b[0m\n" for style, text in lines))
    else:
        stream.write("".join(f"{printable(text)}\n" for _, text in lines))


def printable(text: str) -> str:
    """Escapes control characters, so that a record's text cannot steer the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def result_lines(result: Result, title: str) -> Iterator[Line]:
    if failure := result.failure:
        yield "red", f"{title}  failed in {failure.step}: [{failure.error}] {failure.message}"
    elif result.deleted:
        yield "red", f"{title}  deleted"
    elif result.skipped and not result.sent:
        yield "dim", f"{title}  skipped: it holds no row or element"
    elif not result.sent and result.has_met_state:
        yield "dim", f"{title}  no message: a step with state has taken or dropped it, or no output wants it"
    elif not result.sent:
        yield "yellow", f"{title}  reaches no output"
    else:
        yield "bold", title
    before = _fields(result.before) if result.sent else {}
    for sent in result.sent[:MOST_MESSAGES]:
        yield "cyan", f"  → {sent.topic}"
        yield from (("plain", f"    {text}") for text in _around_the_value(result, sent))
        if sent.value is None:
            yield "red", "    tombstone"
        else:
            yield from _before_and_after(before, _fields(sent.record))
    if len(result.sent) > MOST_MESSAGES:
        yield "dim", f"  … and {len(result.sent) - MOST_MESSAGES:,} more messages, which --json prints"
    yield "plain", ""


def _around_the_value(result: Result, sent: Shown) -> Iterator[str]:
    if result.key is not None or sent.key is not None:
        old, new = cut(_as_json(result.key)), cut(_as_json(sent.key))
        yield f"key {old} (kept)" if old == new else f"key {old} → {new}"
    if result.sample.headers or sent.headers:
        named = [f"{name}={cut(_as_json(text))}" for name, text in sent.header_texts.items()]
        yield f"headers {', '.join(named) or 'dropped'}"
    if sent.timestamp != result.sample.timestamp:
        yield f"timestamp {result.sample.timestamp} → {sent.timestamp or 'the time of writing'}"


def _before_and_after(old: dict[str, str], new: dict[str, str]) -> Iterator[Line]:
    """A line for each field: removed (-), changed (~), added (+) or untouched."""
    names = old | new
    width = min(30, max(map(len, names), default=0))
    for name in names:
        # Past the last field shown of one side, it is not known whether that side has the name.
        if name not in new:
            if len(new) < MOST_FIELDS:
                yield "red", f"    - {name:{width}}  {cut(old[name])}"
        elif name not in old:
            if len(old) < MOST_FIELDS:
                yield "green", f"    + {name:{width}}  {cut(new[name])}"
        elif old[name] != new[name]:
            yield "yellow", f"    ~ {name:{width}}  {cut(old[name])} → {cut(new[name])}"
        else:
            yield "dim", f"      {name:{width}}  {cut(old[name])}"
    if MOST_FIELDS in (len(old), len(new)):
        yield "bold", f"    … only the first {MOST_FIELDS:,} fields were compared; --json prints all"


def _fields(record: bytes | None) -> dict[str, str]:
    found = islice(leaves(decode_value(record)), MOST_FIELDS) if record else ()
    return {spelled(path.parts): _as_json(leaf) for path, leaf in found}


def _as_json(value: Value) -> str:
    return encode_value(value).decode()


def cut(text: str) -> str:
    rest = len(text) - MOST_CHARACTERS
    return f"{text[:MOST_CHARACTERS]}… and {rest:,} more characters" if rest > 0 else text
