"""Finds the example pipelines in the docs and in pipelines/, and the records to try them on."""

import json
import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from ruamel.yaml import YAML

from tests.offline import FRAME, ROOT

SHIPPED = ROOT / "pipelines"
COOKBOOK = ROOT / "docs" / "cookbook.md"  # Its recipes bring their own records, and run in tests/cookbook.
RECORDS = Path(__file__).with_name("records.jsonl")
POLICY_PAGE = (ROOT / "docs" / "policy.md").read_text()
INCLUDED = dict(re.findall(r"```yaml\n# (\S+)\n(- .*?)```", POLICY_PAGE, re.DOTALL))  # Its files of steps.
TOPIC_OPTIONS = ("topic", "pattern", "keys")
NAMED_TOPICS = re.compile(r"_kafka\.topic (?:\S+ '[^']*'|(?:NOT )?IN \([^)]*\))")


@dataclass(frozen=True)
class Example:
    place: str
    text: str

    def under(self, prefix):
        """The pipeline, with its group and all its topics under a prefix of their own."""
        pipeline = _parsed(self.text)
        if "name" not in pipeline:
            pipeline = {name: _parsed(text) for name, text in FRAME.items()} | pipeline
        pipeline["input"].pop("group", None)
        if "steps" in pipeline:  # Included steps name topics too, which need the prefix.
            pipeline["steps"] = [each for step in pipeline["steps"] for each in _expanded(step)]
        return _prefixed(pipeline, prefix) | {"name": prefix}


def _parsed(text):
    return YAML(typ="safe").load(text)


def _expanded(step):
    return _parsed(INCLUDED[step["include"]]) if "include" in step else [step]


def _prefixed(value, prefix, option=None):
    if isinstance(value, dict) and option == "topic":
        return {
            "expression": f"concat('{prefix}-', {value['expression']})",
            "matches": f"{prefix}-(?:{value['matches']})",
        }
    if isinstance(value, dict):
        return {name: _prefixed(each, prefix, name) for name, each in value.items()}
    if isinstance(value, list):
        return [_prefixed(each, prefix, option) for each in value]
    if isinstance(value, str):
        value = NAMED_TOPICS.sub(lambda test: re.sub("'([^']*)'", rf"'{prefix}-\1'", test[0]), value)
    return f"{prefix}-{value}" if option in TOPIC_OPTIONS and not value.startswith("{topic}") else value


def shipped():
    files = sorted(set(SHIPPED.glob("*.yaml")) - set(SHIPPED.glob("*.test.yaml")))
    return [Example(file.name, file.read_text()) for file in files]


def documented():
    """Every block of YAML that has outputs. The keys that an excerpt lacks are added."""
    return [
        Example(f"{page.name}, block {number}", text)
        for page in sorted({*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")} - {COOKBOOK})
        for number, block in enumerate(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.DOTALL), 1)
        if re.search("^outputs:", text := textwrap.dedent(block), re.MULTILINE)
    ]


def records():
    """Envelopes, as `preview --envelope` takes them. Every example is given all of them.

    A record's `topic` counts for the examples that read such a topic.
    """
    return [json.loads(line) for line in RECORDS.read_text().splitlines()]
