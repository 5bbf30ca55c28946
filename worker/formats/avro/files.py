"""Schemas that users keep in files."""

import json
from dataclasses import dataclass
from pathlib import Path

from worker.formats.avro.schema import Schema, parse_schema
from worker.records.errors import RecordError, SetupError

MAX_BYTES = 1 << 20


@dataclass(frozen=True)
class SchemaFile:
    text: str
    schema: Schema


def read_schema_file(file: Path) -> SchemaFile:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise SetupError(f"{file} is larger than 1 MiB; name an Avro schema's file")
        text = json.dumps(json.loads(data), separators=(",", ":"))
        return SchemaFile(text, parse_schema(text))
    except OSError as error:
        raise SetupError(f"{file} cannot be read ({error.strerror}); check its path") from None
    except json.JSONDecodeError as error:
        raise SetupError(f"{file} is not JSON at line {error.lineno} ({error.msg}); correct it") from None
    except (ValueError, RecursionError):
        raise SetupError(f"{file} is not JSON text; save the Avro schema as UTF-8") from None
    except RecordError as error:
        raise SetupError(f"{file}: {error.message}; correct it") from None
