"""Turns the samples' results into the rows that the page shows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from worker.authoring.samples import Result, Shown
from worker.formats.json import decode_value, encode_value
from worker.records.paths import FieldPath, leaves
from worker.records.values import Value

_MOST_PLOTS, _MOST_POINTS = 4, 500


class Change(NamedTuple):
    field: str
    before: str | None  # JSON text, or None if the field is not there.
    after: str | None


class Point(NamedTuple):
    result: int
    window: str
    value: float


class Plot(NamedTuple):
    title: str
    points: list[Point]
    windows: list[str]


def fate(result: Result) -> str:
    if result.failure:
        return "failed"
    if result.deleted:
        return "deleted"
    if result.sent:
        return "sent"
    return "skipped" if result.skipped else "not sent"


def glimpse(result: Result) -> str:
    """The start of a sample, or of a window's message, which tells the groups of one window apart."""
    text = result.sent[0].value if result.window and result.sent else result.before
    return text[:160].decode(errors="ignore") if text else result.window or ""


def text_of(value: Value) -> str:
    return encode_value(value).decode()


def fields_of(record: bytes | None) -> dict[FieldPath, str]:
    """Each leaf's JSON text."""
    return {path: text_of(leaf) for path, leaf in leaves(decode_value(record))} if record else {}


def changes(before: bytes | None, after: bytes | None) -> list[Change]:
    old, new = fields_of(before), fields_of(after)
    return [
        Change(str(path), old.get(path), new.get(path))
        for path in old | new
        if old.get(path) != new.get(path)
    ]


def received(result: Result) -> dict[FieldPath, str]:
    """The fields of a sample, and the parts of its message."""
    sample = result.sample
    return sent(Shown("", result.key, result.before, sample.headers, sample.timestamp))


def sent(message: Shown) -> dict[FieldPath, str]:
    """The fields of a message's record, and the message's other parts."""
    parts: dict[str, Value] = {"key": message.key, "timestamp": message.timestamp}
    if message.headers:
        parts["headers"] = dict(message.header_texts)
    return fields_of(message.record) | fields_of(encode_value({"_kafka": parts}))


def plots(results: Sequence[Result]) -> Iterator[Plot]:
    """A plot for each number that the windows send, of the first few."""
    series = defaultdict[str, list[Point]](list)
    windows = [(index, result) for index, result in enumerate(results) if result.window and result.sent]
    for index, result in windows[:_MOST_POINTS]:
        for message in result.sent:
            for path, leaf in leaves(decode_value(message.record or b"{}")):
                try:
                    point = Point(index, str(result.window), float(text_of(leaf)))
                except ValueError:
                    continue
                series[f"{path} in {message.topic}"].append(point)
    for title, points in list(series.items())[:_MOST_PLOTS]:
        yield Plot(title, points, sorted({point.window for point in points}))
