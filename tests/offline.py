"""Runs pipelines without a broker."""

import json
import tempfile
import textwrap
from contextlib import suppress
from pathlib import Path

import pytest

from worker.authoring.samples import Position
from worker.config.mistakes import PipelineMistakes
from worker.encryption.keys import ThrowawayKeys
from worker.engine.batch import Batch
from worker.engine.engine import Engine
from worker.planning.loader import load_pipeline
from worker.planning.services import Services
from worker.tables.table import Tables

SECRET = b"correct-horse-battery-staple"
ROOT = Path(__file__).parent.parent
FRAME = {
    "name": "test",
    "input": "{topic: in}",
    "outputs": "[{topic: out}]",
    "key": "keep",
    "headers": "keep",
    "timestamp": "keep",
    "unmatched": "ignore",
}


def load(text, environment=None, files=None):
    """A pipeline from YAML or a dictionary. The keys of FRAME that the YAML lacks are added at its end."""
    if isinstance(text, dict):
        text = "".join(f"{name}: {json.dumps(value)}\n" for name, value in text.items())
    text = textwrap.dedent(text).strip("\n") + "\n"
    text += "".join(f"{name}: {value}\n" for name, value in FRAME.items() if f"\n{name}:" not in f"\n{text}")
    return load_exactly(text.encode(), environment, files)


def load_exactly(data, environment=None, files=None):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in {"pipeline.yaml": data, **(files or {})}.items():
            (Path(folder) / name).write_bytes(content)
        return load_pipeline(Path(folder) / "pipeline.yaml", environment or {})


def accepted(draw):
    """The first random pipeline that loads. One that reads a removed field, say, is refused."""
    while True:
        with suppress(PipelineMistakes):
            load(spec := draw())
            return spec


def mistakes(text, loader=load, **options):
    """Each as `LINE: text`."""
    with pytest.raises(PipelineMistakes) as raised:
        loader(text, **options)
    return [f"{each.line}: {each.text}" for each in raised.value.mistakes]


def engine(text, **services):
    usual = {"hash_secret": SECRET, "tables": Tables(), "keys": ThrowawayKeys(repeatable=True).source}
    return Engine(load(text), Services(**usual | services))


def as_bytes(value):
    if isinstance(value, dict):
        value = json.dumps(value)
    return value.encode() if isinstance(value, str) else value


def batch(values, keys=None, headers=None):
    rows = range(len(values))
    return Batch(
        [Position("in", 3, 40 + row) for row in rows],
        [*map(as_bytes, keys or [None] * len(rows))],
        [*map(as_bytes, values)],
        headers or [None] * len(rows),
        [1_586_380_104_915] * len(rows),
    )


def sent(outcome):
    """Each topic that got anything, with its keys and values."""
    return {each.topic: [*zip(each.keys, each.values, strict=True)] for each in outcome.emitted if each.rows}


def result(pipeline, record, **services):
    """What the only output gets, a record a line. The error class if it fails, and None if it is dropped."""
    outcome = engine(pipeline, **services).process(batch([record]))
    if outcome.failures:
        assert not sent(outcome)
        return outcome.failures[0].error
    return "\n".join(value.decode() for _, value in sent(outcome).get("out", ())) or None


def step(text, record, **services):
    return result("steps:\n- " + textwrap.indent(textwrap.dedent(text).strip(), "  ")[2:], record, **services)
