"""`uplinks` as Protobuf. Target: twice a loop on Confluent's serializers, within 256 MiB."""

import runpy
import sys
import tempfile
from pathlib import Path

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from grpc_tools import protoc

from benchmarks.contenders import PEERS, Contender, tailrace
from benchmarks.report import ratio, require_agreement
from benchmarks.workloads import FOLDER, WORKLOADS
from worker.formats.protobuf.numbering import added_number


def run(bench):
    workload, text, url = WORKLOADS["uplinks"], (FOLDER / "uplinks.proto").read_text(), bench.registry_url
    number = SchemaRegistryClient({"url": url}).register_schema(
        "benchmark-protobuf", Schema(text, "PROTOBUF")
    )
    prefix = b"\0" + number.to_bytes(4) + b"\0"
    with tempfile.TemporaryDirectory() as folder:
        uplink = _class_with_device(text, Path(folder))
        source = bench.stream(workload, lambda record, _: prefix + uplink(**record).SerializeToString())
        environment = {"TAILRACE_SCHEMA_REGISTRY_URL": url}
        loop = [sys.executable, PEERS / "protobuf_loop.py"]
        both = bench.in_turn(
            (tailrace(workload.pipeline, FORMAT="protobuf", **environment), source),
            (Contender("Confluent's serializers", loop, environment | {"PYTHONPATH": folder}), source),
        )
    require_agreement(*both, read=lambda data: uplink.FromString(data[len(prefix) :]))
    print(f"  Speed, to the loop's: {ratio(*both)}")


def _class_with_device(text, folder):
    """One class serves the loop for both topics, so that it need copy nothing."""
    added = f"message Uplink {{ optional string device = {added_number('device', lambda _: False)};"
    (folder / "uplinks.proto").write_text(text.replace("message Uplink {", added))
    assert protoc.main(["protoc", f"-I{folder}", f"--python_out={folder}", "uplinks.proto"]) == 0
    return runpy.run_path(str(folder / "uplinks_pb2.py"))["Uplink"]
