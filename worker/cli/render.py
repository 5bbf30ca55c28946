"""Shows people what a pipeline did to a record."""

from collections.abc import Iterator

from rich.text import Text

from worker.formats.json import encode_value
from worker.records.paths import FieldPath, Part
from worker.records.values import Value


def before_and_after(before: Value, after: Value) -> Text:
    """A line for each field: removed (-), changed (~), added (+) or untouched."""
    old, new = dict(leaves(before)), dict(leaves(after))
    width = min(30, max(map(len, old | new), default=0))
    lines = []
    for name in old | new:
        if name not in new:
            line = Text(f"- {name:{width}}  {old[name]}", style="red")
        elif name not in old:
            line = Text(f"+ {name:{width}}  {new[name]}", style="green")
        elif old[name] != new[name]:
            line = Text(f"~ {name:{width}}  {old[name]} → {new[name]}", style="yellow")
        else:
            line = Text(f"  {name:{width}}  {old[name]}", style="dim")
        lines.append(line)
    return Text("\n").join(lines)


def leaves(value: Value, parts: tuple[Part, ...] = ()) -> Iterator[tuple[str, str]]:
    """Each leaf's path and JSON text. An array without objects in it counts as one leaf."""
    if isinstance(value, dict) and (value or not parts):
        for name, field in value.items():
            yield from leaves(field, (*parts, name))
    elif isinstance(value, list) and any(isinstance(element, dict | list) for element in value):
        for index, element in enumerate(value):
            yield from leaves(element, (*parts, index))
    else:
        yield printable(str(FieldPath(parts))), as_json(value)


def as_json(value: Value) -> str:
    return printable(encode_value(value).decode())


def printable(text: str) -> str:
    """A record's text must not be able to steer the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
