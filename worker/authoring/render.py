"""Shows people what a pipeline did to a record."""

from rich.console import Console
from rich.text import Text

from worker.authoring.samples import Result, Shown
from worker.formats.json import encode_value
from worker.records.paths import leaves
from worker.records.values import Value


def show_result(result: Result, title: str, console: Console) -> None:
    heading = Text(title, style="bold")
    if failure := result.failure:
        problem = printable(f"  failed in {failure.step}: [{failure.error}] {failure.message}")
        heading.append(problem, style="not bold red")
    elif result.deleted:
        heading.append("  deleted", style="not bold red")
    elif not result.sent:
        heading.append("  reaches no output", style="not bold yellow")
    console.print(heading)
    for sent in result.sent:
        console.print(Text(f"  → {sent.topic}", style="bold cyan"))
        for line in _changes(result, sent):
            console.print(Text("    ") + line, soft_wrap=True)
    console.print()


def _changes(result: Result, sent: Shown) -> list[Text]:
    old_key, new_key = _as_json(result.key), _as_json(sent.key)
    lines = []
    if result.key is not None or sent.key is not None:
        lines.append(Text(f"key {old_key} (kept)" if old_key == new_key else f"key {old_key} → {new_key}"))
    if result.sample.headers:
        lines.append(
            Text(printable(f"headers {', '.join(name for name, _ in sent.headers or ()) or 'dropped'}"))
        )
    if sent.value is None:
        lines.append(Text("tombstone", style="red"))
    else:
        lines += _before_and_after(result.before, sent.value)
    return lines


def _before_and_after(before: Value, after: Value) -> list[Text]:
    """A line for each field: removed (-), changed (~), added (+) or untouched."""
    old, new = (
        {printable(str(path)): _as_json(leaf) for path, leaf in leaves(each)} for each in (before, after)
    )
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
    return lines


def _as_json(value: Value) -> str:
    return printable(encode_value(value).decode())


def printable(text: str) -> str:
    """A record's text must not be able to steer the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
