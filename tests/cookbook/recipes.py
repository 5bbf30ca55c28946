"""Reads the recipes of docs/cookbook.md: each one's pipeline, files, messages and HTTP answers."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, timedelta

from tests.examples.catalog import COOKBOOK, Example

RESTART = "(the worker restarts)"
MESSAGE = re.compile(r"(?P<topic>\S+)(?: \[(?P<parts>[^]]*)\])? (?P<arrow>[←→]) (?P<value>.*)")
REQUEST = re.compile(r"POST (?P<path>\S+) (?P<body>.*) answers (?P<reply>.*)")
FILE = re.compile(r"`(\S+)`:\n\n```json\n(.*?)```", re.DOTALL)


@dataclass
class Message:
    topic: str
    value: str
    parts: dict  # Those of `key`, `partition` and `timestamp` that the page shows.


@dataclass
class Recipe:
    example: Example
    files: dict
    runs: list = field(default_factory=lambda: [[]])  # For each start of the worker, what is written before.
    results: list = field(default_factory=list)
    replies: dict = field(default_factory=dict)

    @property
    def inputs(self):
        return [message for run in self.runs for message in run]


def recipes():
    return [*map(_recipe, COOKBOOK.read_text().split("\n### ")[1:])]


def _recipe(section):
    [pipeline], [lines] = (
        re.findall(f"```{kind}\n(.*?)```", section, re.DOTALL) for kind in ("yaml", "text")
    )
    recipe = Recipe(Example(section.partition("\n")[0], pipeline), dict(FILE.findall(section)))
    for line in lines.splitlines():
        if line == RESTART:
            recipe.runs.append([])
        elif request := REQUEST.fullmatch(line):
            recipe.replies[request["path"], request["body"]] = json.loads(request["reply"])
        else:
            shown = MESSAGE.fullmatch(line)
            parts = dict(map(_part, shown["parts"].split(", "))) if shown["parts"] else {}
            messages = recipe.runs[-1] if shown["arrow"] == "←" else recipe.results
            messages.append(Message(shown["topic"], shown["value"], parts))
    assert recipe.inputs
    assert recipe.results
    return recipe


def _part(text):
    match text.split(" ", 1):
        case "key", key:
            return "key", bytes.fromhex(key[2:]) if key.startswith("0x") else key.encode()
        case "partition", number:
            return "partition", int(number)
        case "at", clock:
            return "timestamp", int(
                datetime.combine(_YESTERDAY, time.fromisoformat(clock), UTC).timestamp() * 1000
            )
    raise ValueError(f"No part of a message: {text}")


# Recent enough for a lookup's history and a topic's retention, and never in the future.
_YESTERDAY = datetime.now(UTC).date() - timedelta(days=1)
