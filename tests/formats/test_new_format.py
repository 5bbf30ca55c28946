"""A format that is defined here alone works in every command.

Each of its messages carries its own schema: a line such as `id:bigint,name:string`, and a line of values.
Run as a program, this file is `tailrace` with that format in its catalog.
"""

import json
import os
import subprocess
import sys
from functools import cache

import pytest

from tests.offline import ROOT, SECRET
from tests.servers.client import unique
from worker.cli.main import main
from worker.formats.base import Format, Reader, Writer
from worker.formats.catalog import FORMATS
from worker.records.types import Atomic
from worker.schemas.model import Field, Record, Scalar, branches_of, is_null
from worker.schemas.registry import SchemaText


@cache
def parse(header):
    columns = (column.split(":") for column in header.split(","))
    return Record("Row", [Field(name, Scalar(Atomic(kind))) for name, kind in columns])


def encode(schema, record):
    kinds = [next(b.type for b in branches_of(field.schema) if not is_null(b)) for field in schema.fields]
    header = ",".join(f"{field.name}:{kind}" for field, kind in zip(schema.fields, kinds, strict=True))
    return f"{header}\n{json.dumps([record.get(field.name) for field in schema.fields])}".encode()


class Rows(Format):
    name, title, code = "rows", "Rows", "ROWS"
    has_schema = True

    def read_schema_file(self, file):
        return SchemaText("ROWS", file.read_text())

    def reader(self, options):
        return RowReader(options.schema_file)

    def writer(self, options, schema, source):
        schema = schema or parse(options.schema_file.text)
        return Writer(lambda record: encode(schema, record))


class RowReader(Reader):
    def __init__(self, file):
        self.file = file

    def read(self, data, headers):
        try:
            header, values = data.decode().split("\n")
            schema = parse(header)
            return dict(zip((field.name for field in schema.fields), json.loads(values), strict=True)), schema
        except ValueError:
            raise Rows().invalid("the message is not a header and its values") from None

    def latest_schemas(self):
        return [parse(self.file.text)] if self.file else []

    def sample(self, text):
        return encode(parse(self.file.text), json.loads(text))


HEADER = "id:bigint,name:string,pin:string"
STEPS = [
    {"field_adder": {"field": "loud", "expression": "upper(name)"}},
    {"field_remover": {"remove": {"names": ["pin"]}}},
    {"filter": "id > 0"},
]


@pytest.fixture
def tailrace(tmp_path):
    """Runs a command on a pipeline that reads the new format, and gives what it prints."""
    (tmp_path / "input.rows").write_text(HEADER)
    name = unique("rows")

    def run(command, *flags, source="in", outputs=({"topic": "out"},), steps=STEPS, servers="", stdin=""):
        source = {"topic": source, "format": "rows", "schema": "input.rows"}
        pipeline = {
            "name": name,
            "input": source,
            "steps": steps,
            "outputs": outputs,
            "key": "keep",
            "headers": "drop",
        }
        (file := tmp_path / "pipeline.yaml").write_text(json.dumps(pipeline))
        settings = {
            "PYTHONPATH": str(ROOT),
            "TAILRACE_HASH_SECRET": SECRET.decode(),
            "TAILRACE_HTTP_PORT": "0",
        }
        settings |= {"TAILRACE_BOOTSTRAP_SERVERS": servers} if servers else {}
        arguments = [sys.executable, "-m", "tests.formats.test_new_format", command, file, *flags]
        ended = subprocess.run(
            arguments, env=os.environ | settings, input=stdin, capture_output=True, text=True, timeout=90
        )
        assert ended.returncode == 0, ended.stdout + ended.stderr
        return ended.stdout

    return run


def test_check_explain_and_preview_handle_it(tailrace):
    tailrace("check")
    plan = tailrace("explain")
    assert "(rows)" in plan
    assert plan.index("id > 0") < plan.index("upper(name)"), "the filter is pushed down"
    assert any("pin" in line and "removed" in line for line in plan.splitlines())
    shown = tailrace("preview", "--json", stdin='{"id":1,"name":"a","pin":"CANARY"}\n')
    assert json.loads(shown)["value"] == {"id": 1, "name": "a", "loud": "A"}


def test_run_derives_its_schema_and_purge_reads_it(tailrace, kafka):
    source, target, as_json = kafka.topic(), kafka.topic(cleanup_policy="compact"), kafka.topic()
    kafka.write(source, [{"key": f"k{n}", "value": f'{HEADER}\n[{n}, "a", "CANARY"]'} for n in (1, 2)])
    job = {"source": source, "servers": kafka.address}
    tailrace(
        "run",
        "--until-caught-up",
        outputs=[{"topic": target}, {"topic": as_json, "format": "json"}],
        steps=STEPS[:2],
        **job,
    )
    assert kafka.read(target)[0].value() == b'id:bigint,name:string,loud:string\n[1, "a", "A"]'
    assert kafka.records(as_json)[0] == {"id": 1, "name": "a", "loud": "A"}

    erasing = [{"delete_record": {"field": "id", "value": 2}}, *STEPS[:2]]
    tailrace("purge", "--yes", outputs=[{"topic": target}], steps=erasing, **job)
    assert [each.key() for each in kafka.read(target) if each.value() is None] == [b"k2"]


if __name__ == "__main__":
    FORMATS["rows"] = Rows()
    main()
