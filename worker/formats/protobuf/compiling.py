"""Compiles the text of a Protobuf schema into descriptors, with `protoc`."""

import os
import re
import tempfile
import threading
from base64 import b64decode
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from pathlib import Path

from google.protobuf.descriptor import Descriptor, FileDescriptor
from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from grpc_tools.protoc import main as protoc

from worker.records.errors import RecordError
from worker.schemas.files import read_schema_text
from worker.schemas.registry import Reference, SchemaText

OWN_NAME = "this schema"
# Registries know these files, so schemas import them without a reference.
_BUILT_IN = re.compile(r"(google/protobuf|google/type|confluent)(/\w+)+\.proto", re.ASCII)
# Comments and strings are matched too, so that an import within them is passed over.
_IMPORT = re.compile(
    r"""//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\\n])*"|\bimport\s*(?:public|weak)?\s*["']([^"'\n]+)["']"""
)
# Registries may spell a map as a message with the option `map_entry`, which protoc refuses. So another option
# replaces it while protoc runs, and stays as the mark of an entry that was spelled out.
_MAP_ENTRY, _STAND_IN = re.compile(r"(?<=option )map_entry\b"), "no_standard_descriptor_accessor"
_STANDARD_ERROR = threading.Lock()

_Files = dict[str, FileDescriptorProto]  # By name, each after those that it imports.


def is_built_in(name: str) -> bool:
    return bool(_BUILT_IN.fullmatch(name))


def is_hidden(message: Descriptor) -> bool:
    """Whether a message is a map's entry that protoc has made, and that the schema does not spell out."""
    options = message.GetOptions()
    return bool(options.map_entry and not options.no_standard_descriptor_accessor)


@lru_cache(maxsize=64)
def compile_schema(schema: SchemaText) -> FileDescriptor:
    """Compiles a schema into a pool of its own, since the versions of a schema define the same names."""
    files: _Files = {}
    for name, text in [
        *((reference.name, reference.text) for reference in schema.references),
        (OWN_NAME, schema.text),
    ]:
        _add_built_in([name], files)
        if name not in files:
            files[name] = _descriptor(name, text, files)
    pool = DescriptorPool()
    try:
        for file in files.values():
            pool.Add(file)
    except TypeError:
        raise _invalid("it lacks a file that it imports, or a type that it uses") from None
    return pool.FindFileByName(OWN_NAME)


def with_imports(text: str, file: Path) -> SchemaText:
    """Returns a file's schema with its imports, which are sought in its folder and then in those above."""
    found: dict[str, Reference] = {}
    seen: set[str] = set()

    def gather(importer: str) -> tuple[str, ...]:
        names = [name for name in _imports(importer) if not _is_shipped(name)]
        for name in names:
            places = (folder / name for folder in file.absolute().parents)
            if name not in seen and (place := next(filter(os.path.isfile, places), None)):
                seen.add(name)
                uses = gather(imported := read_schema_text(place))
                found[name] = Reference(name, imported, uses)
        return tuple(names)

    uses = gather(text)
    return SchemaText("PROTOBUF", text, tuple(found.values()), uses)


def _imports(text: str) -> list[str]:
    return [name for name in _IMPORT.findall(text) if name]


def _descriptor(name: str, text: str, files: _Files) -> FileDescriptorProto:
    """Compiles one file. Its text may also be a descriptor in base64, as confluent-kafka registers it."""
    try:
        file = FileDescriptorProto.FromString(b64decode(text, validate=True))
    except (ValueError, DecodeError):
        _add_built_in(_imports(text), files)
        file = _run_protoc(name, _MAP_ENTRY.sub(_STAND_IN, text), files)
        if _MAP_ENTRY.search(text):
            _mark_spelled_entries(file.message_type, _STAND_IN)
    else:
        _mark_spelled_entries(file.message_type, "map_entry")
    _add_built_in(file.dependency, files)
    file.name = name
    return file


def _is_shipped(name: str) -> bool:
    """Whether an import is a built-in file that an installed library provides."""
    _add_built_in([name], files := _Files())
    return name in files


def _add_built_in(names: Iterable[str], files: _Files) -> None:
    for name in names:
        if name not in files and is_built_in(name):
            module = name.removesuffix(".proto").replace("/", ".") + "_pb2"
            with suppress(ImportError):
                package = "confluent_kafka.schema_registry." if name.startswith("confluent/") else ""
                descriptor = import_module(package + module).DESCRIPTOR
                file = FileDescriptorProto.FromString(descriptor.serialized_pb)
                _add_built_in(file.dependency, files)
                file.name = name
                files[name] = file


def _run_protoc(name: str, text: str, files: _Files) -> FileDescriptorProto:
    """Runs protoc on one file. Imports are passed as descriptors, so no name in a schema becomes a path."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        source, imports, result, errors = (
            folder / file_name for file_name in ("_.proto", "in", "out", "errors")
        )
        source.write_text(text, encoding="utf-8", errors="replace")
        imports.write_bytes(FileDescriptorSet(file=files.values()).SerializeToString())
        arguments = [f"-I{folder}", f"--descriptor_set_in={imports}", f"-o{result}", source.name]
        # protoc writes its complaints straight to the process's standard error.
        with _STANDARD_ERROR, errors.open("wb") as stream:
            original = os.dup(2)
            try:
                os.dup2(stream.fileno(), 2)
                status = protoc(["protoc", *arguments])  # type: ignore[no-untyped-call]
            finally:
                os.dup2(original, 2)
                os.close(original)
        if status == 0:
            return FileDescriptorSet.FromString(result.read_bytes()).file[0]
        found = re.search(r"_\.proto:(\d+):\d+: (?!warning)(.*)", errors.read_text(errors="replace"))
    of_file = "" if name == OWN_NAME else f" of {name}"
    raise _invalid(f"line {found[1]}{of_file}: {found[2].rstrip('.')}" if found else f"protoc refuses {name}")


def _mark_spelled_entries(messages: Iterable[DescriptorProto], known_by: str) -> None:
    for message in messages:
        if getattr(message.options, known_by):
            message.options.map_entry = message.options.no_standard_descriptor_accessor = True
        _mark_spelled_entries(message.nested_type, known_by)


def _invalid(problem: str) -> RecordError:
    return RecordError("INVALID_SCHEMA", f"this is not a valid Protobuf schema ({problem})")
